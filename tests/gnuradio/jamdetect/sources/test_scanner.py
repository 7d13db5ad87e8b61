import json
from collections import deque
from contextlib import ExitStack

import numpy as np
import pytest
from click.testing import CliRunner

from gnuradio.jamdetect._runtime.source_block import SourceBlock
from gnuradio.jamdetect.sources import BandScanner, Source, run_source
from jamdetect.cli.monitor import monitor
from jamdetect.errors import InputError
from jamdetect.geometry import Geometry
from jamdetect.live import rtl_tcp
from jamdetect.live.scan import ScanPlan
from jamdetect.live.source_config import SourceConfig
from jamdetect.profile import load_profile
from jamdetect.receiver import Receiver
from support.flowgraphs import CaptureBlock
from support.monitor_runs import filter_events
from support.radio_servers import (
    HeimdallSession,
    MockServer,
    RtlTcpSession,
    make_heimdall_frame,
    serve_heimdall,
)


class SlowTuner(SourceBlock):
    """Outputs its frequency, which it rounds to 10 Hz, except for 70 zeros after a retune's tag."""

    def __init__(self):
        super().__init__("tuner", Receiver(2, 1e3, 100.0), None, real_time=False)
        self._requests = deque(maxlen=1)

    def set_frequency(self, frequency_hz):
        self._requests.append(tuned_hz := round(frequency_hz, -1))
        return tuned_hz

    def iter_samples_and_tags(self):
        frequency_hz = 100.0
        while True:
            yield np.full((2, 9000), frequency_hz)
            if self._requests:
                frequency_hz = self._requests.pop()
                yield {"jamdetect_retune": frequency_hz}
                yield np.zeros((2, 30))
                yield {"jamdetect_gap": 5}
                yield np.zeros((2, 40))


def test_scanner_outputs_exactly_the_settled_dwell_of_each_band():
    tuner, capture = SlowTuner(), CaptureBlock(2)
    source = Source(
        SourceConfig("loopback"),
        tuner,
        tuner.receiver,
        set_frequency=tuner.set_frequency,
        settling_seconds=0.07,
    )
    scanner = BandScanner(source, ScanPlan((100.0, 203.0, 300.0), 0.5))
    run_source(source, capture, 2.5, scanner=scanner)
    expected = [100, 200, 300, 100, 200]
    assert scanner.plan.frequencies_hz == (100, 200, 300)
    assert np.array_equal(np.hstack(capture.chunks), [np.repeat(expected, 500)] * 2)
    assert {index: tags["rx_freq"] for index, tags in capture.tags.items()} == dict(
        zip(range(0, 2500, 500), expected, strict=True)
    )
    # Whole chunks are discarded but for the dwell, with the zeros and the gap.
    assert (capture.tags[500]["jamdetect_discarded"] + 500) % 9000 == 75
    assert not any("jamdetect_gap" in tags for tags in capture.tags.values())


def run_cli(command):
    result = CliRunner().invoke(monitor, [*command.split(), "--json"], catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_rtl_tcp_scan_keeps_bands_in_state_and_finds_jammer_after_restart(tmp_path, monkeypatch):
    # The mock is not paced, so what the client discards is bounded by shorter transfers.
    monkeypatch.setattr(rtl_tcp, "TRANSFER_BYTES", 32_768)
    rng = np.random.default_rng(1)

    def scan_bands(deviations, options):
        def make_bytes(frequency_hz, sample_index, count):
            return (
                rng.normal(128, deviations.get(frequency_hz, 1), 2 * count).astype("u1").tobytes()
            )

        session = RtlTcpSession(
            make_bytes, latency_samples=20_000, chunk_samples=8192, interval_seconds=0.03
        )
        with MockServer(session) as server:
            return run_cli(
                f"rtl_tcp:{server.address} --frequency 433M,868M --rate 250k --dwell 0.2 "
                f"--state {tmp_path / 'state'} --train 0.1 {options}"
            )

    assert scan_bands({433e6: 8, 868e6: 2}, "--duration 0.4")[-1]["verdict"] == "clean"
    assert len(load_profile(tmp_path / "state").bands) == 2
    events = scan_bands({433e6: 8, 868e6: 20}, "--duration 0.8")
    [end] = filter_events(events, "end")
    assert (end["frequency_hz"], end["jamming"], end["start_sample"]) == (868e6, True, 50_000)
    assert (events[-1]["trained_samples"], events[-1]["samples"]) == (0, 200_000)


def test_kraken_gives_bearing_from_array_alone_and_calibration_raises_no_alarm():
    noise = np.random.default_rng(2).normal(0, 0.01, (10, 4, 25_000, 2)) @ [1, 1j]
    # Half a wavelength apart at 700 MHz.
    geometry = "linear:0.2141"
    positions_m = np.array(Geometry.linear(3, 0.2141).positions_m)
    direction = np.array([np.sin(np.radians(60)), np.cos(np.radians(60))])
    steering = np.exp(2j * np.pi * positions_m @ direction / 0.4283)[:, None]
    frames = [
        make_heimdall_frame(
            each[1:] + (index in (5, 8, 9)) * 5 * steering * each[0],
            index,
            **({"frame_type": 3, "noise_source_state": 1} if index == 5 else {}),
        )
        for index, each in enumerate(noise)
    ]
    with ExitStack() as stack:
        address = serve_heimdall(stack, [HeimdallSession(frames)])
        events = run_cli(f"kraken:{address} --array {geometry} --train 0.2 --duration 0.7")
    [end], [gap] = filter_events(events, "end"), filter_events(events, "health")
    assert end["start_sample"] == pytest.approx(125_000, abs=512)
    assert min(abs(deg - 60) for deg in (end["bearing_deg"], *end["bearing_aliases_deg"])) < 2
    assert (gap["sample"], gap["detail"]) == (75_000, "25000 samples were lost")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("loopback --dwell 1", "--dwell needs several frequencies"),
        ("loopback --frequency 1G,2G --dwell 0.01", "at least 0.1"),
        ("file:any --frequency 1G,2G", "a file source cannot be tuned"),
        ("loopback --frequency 1G,2G --train 2 --duration 3", "2 s in each of 2 bands"),
    ],
)
def test_invalid_scan_options_are_rejected(command, message):
    with pytest.raises(InputError, match=message):
        run_cli(command)
