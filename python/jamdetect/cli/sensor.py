"""`jamdetect sensor`: measure a band's noise and jamming power, and report it to fusers."""

import socket
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jamdetect.cli.fuse import keys_option, period_option
from jamdetect.cli.gnuradio_loader import require_gnuradio
from jamdetect.cli.options import PATH, add_position_options, json_option
from jamdetect.cli.options.source import add_source_options
from jamdetect.cli.paths import check_run_paths
from jamdetect.console import is_stdout_closed, print_heading, print_line, print_note, write_text
from jamdetect.crowd.settings import DEFAULT_ADDRESS
from jamdetect.errors import InputError
from jamdetect.live.source_config import SourceConfig
from jamdetect.receiver import Receiver
from jamdetect.signals import catch_termination_signals
from jamdetect.units import format_count

if TYPE_CHECKING:
    from jamdetect.crowd.reports.schema import Report

# Time for which a sensor with a recording waits for its fusers to start.
CONNECT_TIMEOUT_SECONDS = 10.0


def _find_default_state(name: str, source: str, receiver: Receiver) -> Path | None:
    from jamdetect.crowd.sensor_state import make_default_path

    try:
        return make_default_path(name, source, receiver)
    except (OSError, RuntimeError) as error:
        print_note(f"the reference is not saved, so give --state: {error}")
        return None


@click.command()
@add_source_options
@click.option("--name", help="This sensor's name, and that of its key.  [default: the host name]")
@click.option(
    "--to",
    "fusers",
    metavar="[NAME@]ADDRESS",
    multiple=True,
    help="A fuser, and the name of its key if that is not `fuser`. May be repeated.  "
    f"[default: {DEFAULT_ADDRESS}, or none with --json]",
)
@keys_option
@period_option
@add_position_options
@click.option(
    "--state",
    type=PATH,
    metavar="FILE",
    help="Keep the clean reference here across restarts.  "
    "[default: for a live source, a file in ~/.local/state/jamdetect]",
)
@click.option("--retrain", is_flag=True, help="The band is clear: replace the saved reference.")
@json_option
def sensor(
    source_config: SourceConfig,
    duration: float | None,
    name: str | None,
    fusers: tuple[str, ...],
    keys: Path | None,
    period_seconds: float,
    at: tuple[float, float] | None,
    at_metres: tuple[float, float] | None,
    state: Path | None,
    retrain: bool,
    as_json: bool,
) -> None:
    """Run one sensor of a crowd: report a band's noise and jamming power to fusers.

    SOURCE is as for `monitor`, and its first channel is measured. Ordinary bursts and lawful
    carriers do not count. The rounds of a file count from 0.

    \b
    Examples:
      jamdetect sensor soapy:driver=rtlsdr --frequency 433.92M --rate 1M --gain 30 \\
          --name roof --at 48.137,11.575 --to hub.example:5599 --keys keys
      jamdetect sensor file:roof.sigmf-meta --name roof --json >> reports.jsonl
    """
    if source_config.agc:
        raise InputError("--agc conceals jamming from a sensor: give --gain instead")
    if at and at_metres:
        raise InputError("give --at or --at-metres, not both")
    check_run_paths(
        {"--state": state},
        {"--keys": keys and keys.glob("*.key*")},
        [Path(source_config.address)] if source_config.kind == "file" else [],
    )
    require_gnuradio()
    import msgspec

    from gnuradio.jamdetect.sensor_reporter import sensor_reporter
    from gnuradio.jamdetect.sources import open_source, run_source
    from jamdetect.cli.background_printer import BackgroundPrinter
    from jamdetect.crowd.network.sender import MAX_QUEUED_REPORTS, Sender
    from jamdetect.crowd.sensor_state import remove_state

    name = name or socket.gethostname()
    addresses = fusers or [DEFAULT_ADDRESS] * (not as_json)
    with ExitStack() as stack:
        sender = stack.enter_context(closing(Sender(addresses, name, keys)))
        source = open_source(source_config)
        printer = stack.enter_context(closing(BackgroundPrinter(source.is_live)))

        if state is None and source.is_live and source_config.kind != "loopback":
            state = _find_default_state(name, source_config.source, source.receiver)
        if retrain and state is not None:
            remove_state(state)

        def send_report(report: "Report") -> None:
            for text in sender.send_report(report):
                printer.submit_call(print_note, text)
            if as_json:
                printer.submit_call(write_text, f"{msgspec.json.encode(report).decode()}\n")
            if addresses and not source.is_live and block.report_count >= MAX_QUEUED_REPORTS:
                # A fuser's rate limit would drop the rest of a long recording.
                time.sleep(period_seconds)

        block = sensor_reporter(
            name=name,
            antennas=source.receiver.antennas,
            sample_rate=source.receiver.rate_hz,
            frequency_hz=source.receiver.frequency_hz,
            gain_db=source.receiver.gain_db,
            period_seconds=period_seconds,
            position=at or at_metres,
            in_degrees=at is not None,
            use_clock=source.is_live,
            on_report=send_report,
            state=state or "",
        )
        if not as_json:
            print_heading(source.name, source.receiver)
        if state is not None and state.exists():
            print_note(f"using the reference in {state}; --retrain replaces it")
        if not source.is_live:
            for text in sender.wait_for_connections(CONNECT_TIMEOUT_SECONDS):
                print_note(text)
            sender.require_connection()
        is_stopped = stack.enter_context(catch_termination_signals())
        run_source(
            source,
            block,
            duration,
            should_stop=lambda: is_stopped() or (is_stdout_closed() and not addresses),
        )
        sender.wait_for_connections(0)
        sender.require_connection()
    if not block.report_count and not source.is_live:
        raise InputError(f"{source.name} has no complete round of valid samples: shorten --period")
    if not as_json:
        print_line(f"{name} made {format_count(block.report_count, 'report')}.")
