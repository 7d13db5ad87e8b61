"""The web page's speed: each view with a large history, and the delay until a jam shows.

./run bench web [views|delay] [--events N] [--stations N]
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np

from benchmarks._table import print_header, print_row
from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.history.event_filter import parse_time
from jamdetect.history.index import KINDS, SEVERITIES
from jamdetect.history.records import parse_record
from jamdetect.history.store import History
from jamdetect.reporting.client import Destination
from jamdetect.reporting.protocol import Band, Channel, Spectrum
from jamdetect.reporting.reporter import Reporter
from jamdetect.transport.utc import format_utc

HISTORY_SECONDS = 180 * 86400
SOURCES_PER_STATION = 200
# Stations of one group receive the same transmitters, from the corners of a square.
GROUP_SIZE = 4
REPEAT_COUNT, JAM_COUNT = 7, 10
TARGET_VIEW_MS, TARGET_DELAY_MS = 300, 1000
RECORD_JAMMED_TIMES = """() => {
    window.jammedTimes = [];
    let wasJammed = false;
    new MutationObserver(() => {
        const isJammed = document.querySelector("#state")?.textContent === "Jammed";
        if (isJammed && !wasJammed) jammedTimes.push(Date.now());
        wasJammed = isJammed;
    }).observe(document.body, { subtree: true, childList: true, characterData: true });
}"""
# The requests that each view makes when it opens.
VIEWS = {
    "All stations": ["stations?detail=+", "summary?since=24h", "events?jamming=true&limit=10"],
    "Now": ["waterfall?station=s0", "events?station=s0&limit=6", "health?station=s0&limit=3"],
    "History, 7 days": ["summary?since=7d", "events?since=7d&limit=25", "health?since=7d"],
    "History, all time": ["summary?timezone=Europe/Paris", "events?limit=25", "health"],
    "History, filtered": [
        f"{name}?kind=chirp,noise&severity=denied&band=868M:869M" for name in ("summary", "events")
    ],
    "History, a late page": ["summary", "events?limit=25&offset=500000"],
    "Sources": ["sources?limit=25"],
    "Event": ["events/2", "events?station=s1&source=7&limit=8"],
    "Map": ["incidents?since=7d&limit=25", "incidents/2"],
    "Map, all time": ["incidents?limit=25", "incidents/2"],
    "Metrics": ["../metrics"],
}


def write_history(path: Path, event_count: int, station_count: int) -> None:
    rng, now = np.random.default_rng(1), time.time()
    first_time = now - HISTORY_SECONDS
    run = format_utc(first_time)
    with closing(History(path)) as history, history.transaction():

        def add_event(station_index: int, event_time: float, **fields: object) -> None:
            event = {"frequency_hz": 868e6, "time": format_utc(event_time), "run": run, **fields}
            history.add_record(f"s{station_index}", fields.get("run", run), parse_record(event))

        # Each station restarts once a day.
        for day_time in np.arange(first_time, now, 86400):
            for station_index, seconds in np.ndindex(station_count, 2):
                fields = {"event": "status", "state": "clean", "run": format_utc(day_time)}
                add_event(station_index, day_time + 500 * seconds, **fields)
        for index in range(event_count):
            if not index % GROUP_SIZE:
                start = first_time + HISTORY_SECONDS * index / event_count
                seconds, source_index = rng.exponential(10), int(rng.integers(SOURCES_PER_STATION))
            east, north = divmod(index % GROUP_SIZE, 2)
            add_event(
                index % station_count,
                start + seconds,
                event="end",
                id=index,
                start_time=format_utc(start),
                kind=KINDS[source_index % len(KINDS)],
                jamming=source_index % 8 > 0 or not index // GROUP_SIZE,
                severity=SEVERITIES[source_index % 3],
                reason="it covers 100% of the band without a pause",
                affected=[{"low_hz": 0, "high_hz": 2e4, "sinr_loss_db": 12, "time_fraction": 1}],
                low_hz=-1e5,
                high_hz=1e5,
                jnr_db=15.0,
                source_id=str(source_index),
                bearing_deg=float(np.degrees(np.arctan2(0.4 - east, 0.3 - north)) % 360),
                bearing_error_deg=1.0,
                station_position={"x_m": 1000 * east, "y_m": 1000 * north, "heading_deg": 0},
            )


@contextmanager
def start_command(*arguments: object) -> Iterator[tuple[str, str, int]]:
    """Run a command that serves the page. Yield its URL, its stations' address and its pid."""
    command = [sys.executable, "-m", "jamdetect", *map(str, arguments), "--http", "0"]
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process:
        try:
            output = ""
            while not (url := re.search(r"http://\S+", output)):
                if not (line := process.stderr.readline()):
                    raise SystemExit(output)
                output += line
            yield url[0], "".join(re.findall(r"tcp://\S+", output)), process.pid
        finally:
            process.terminate()


@contextmanager
def simulate_stations(address: str, station_count: int) -> Iterator[None]:
    """Send each station's snapshots at a monitor's rate."""
    is_stopped, destination = threading.Event(), Destination("--to", address)
    channels = [Channel(low_hz=0, high_hz=2e4, snr_db=20, sinr_db=20)] * 8
    band = Band(frequency_hz=868e6, rate_hz=1e6, state="clean", channels=channels)

    def send_snapshots() -> None:
        while not is_stopped.wait(0.2):
            row = Spectrum(time=time.time(), duration_seconds=0.1, levels=bytes(128))
            for reporter in reporters:
                reporter.send_snapshot(state="clean", bands=[band], spectra=[row, row])

    with ExitStack() as stack:
        reporters = [
            stack.enter_context(closing(Reporter(f"s{i}", [destination], OutputErrorTracker())))
            for i in range(station_count)
        ]
        thread = threading.Thread(target=send_snapshots)
        thread.start()
        stack.callback(thread.join)
        stack.callback(is_stopped.set)
        yield


def fetch_bytes(url: str) -> bytes:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return response.read()


def read_cpu_seconds(pid: int) -> float:
    paths = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in paths) / 1e9


def measure_views(path: Path, event_count: int, station_count: int) -> None:
    if not path.exists():
        write_history(path, event_count, station_count)
    with (
        start_command("serve", "--history", path, "--listen", "127.0.0.1:*") as (url, address, pid),
        simulate_stations(address, station_count),
    ):
        total = json.loads(fetch_bytes(f"{url}api/events?limit=0"))["total"]
        start_cpu_seconds = read_cpu_seconds(pid)
        time.sleep(5)
        print(
            f"{total:,} events in {path.stat().st_size / 1e6:.0f} MB. The server starts in "
            f"{start_cpu_seconds:.1f} CPU s, and {station_count} live stations take "
            f"{(read_cpu_seconds(pid) - start_cpu_seconds) / 5:.0%} of a core."
        )
        print_header("View", "Median", "Slowest", "Server CPU", f"Under {TARGET_VIEW_MS} ms")
        for name, paths in VIEWS.items():
            durations_ms, cpu_ms = [], []
            for _ in range(REPEAT_COUNT):
                start_cpu_seconds, start_time = read_cpu_seconds(pid), time.perf_counter()
                for each in paths:
                    fetch_bytes(urllib.parse.urljoin(f"{url}api/", each))
                durations_ms.append(1000 * (time.perf_counter() - start_time))
                cpu_ms.append(1000 * (read_cpu_seconds(pid) - start_cpu_seconds))
            values = statistics.median(durations_ms), max(durations_ms), statistics.median(cpu_ms)
            result = "met" if values[0] < TARGET_VIEW_MS else "MISSED"
            print_row([name, *(f"{value:.0f} ms" for value in values), result])


def measure_delay() -> None:
    """Time each jam of `loopback` from its first sample's arrival until Chromium shows it."""
    from playwright.sync_api import sync_playwright

    with (
        start_command("monitor", "loopback", "--train", "1") as (url, _, _),
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            bypass_csp=True
        )
        page.goto(url)
        page.evaluate(RECORD_JAMMED_TIMES)
        # The first two jams include compilation, and the start of Chromium.
        page.wait_for_function(
            f"() => jammedTimes.length > {JAM_COUNT + 2}", polling=1000, timeout=600_000
        )
        shown_times = np.array(page.evaluate("() => jammedTimes")) / 1000
        events = json.loads(fetch_bytes(f"{url}api/events?jamming=true"))["events"]
    onsets = np.array([parse_time(event["start_time"]) for event in events])
    onsets = onsets[(shown_times[1] < onsets) & (onsets < shown_times[-1])]
    # A jam that never showed counts with the time of the next one.
    delays_ms = 1000 * (shown_times[np.searchsorted(shown_times, onsets)] - onsets)
    median_ms, max_ms = np.median(delays_ms), delays_ms.max()
    result = "met" if max_ms < TARGET_DELAY_MS else "MISSED"
    print(
        f"\nFrom a jam's onset to the page: median {median_ms:.0f} ms, slowest {max_ms:.0f} ms of "
        f"{len(delays_ms)}. Target {TARGET_DELAY_MS} ms: {result}"
    )


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="./run bench web", description=__doc__)
    parser.add_argument("part", nargs="?", choices=("views", "delay"))
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--stations", type=int, default=100)
    parser.add_argument("--history", type=Path, help="keep the history here, and reuse it")
    options = parser.parse_args(arguments)
    if options.part != "delay":
        with tempfile.TemporaryDirectory() as directory:
            path = options.history or Path(directory, "history")
            measure_views(path, options.events, options.stations)
    if options.part != "views":
        measure_delay()
    return 0
