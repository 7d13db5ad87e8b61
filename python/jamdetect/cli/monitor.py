"""`jamdetect monitor`: find jamming live, through GNU Radio."""

import sys
from typing import Any

import click

from jamdetect.cli import options
from jamdetect.cli.expectation import report_expectation
from jamdetect.cli.gnuradio_loader import require_gnuradio
from jamdetect.cli.options.source import add_scan_options
from jamdetect.cli.options.web import add_reporting_options, add_server_options


def _make_path_option(name: str, metavar: str, help_text: str) -> options.Decorator:
    return click.option(name, type=options.PATH, metavar=metavar, help=help_text)


def _make_seconds_option(
    name: str, parameter_name: str, default: float, help_text: str
) -> options.Decorator:
    return click.option(
        name,
        parameter_name,
        type=options.Seconds(),
        default=default,
        show_default=True,
        help=help_text,
    )


@click.command(short_help="Find jamming live, on a radio or a stream.")
@add_scan_options
@options.add_detection_options
@options.expect_option
@options.json_option
@click.option(
    "--station", metavar="NAME", help="Station name in each event.  [default: the hostname]"
)
@_make_seconds_option("--status-every", "status_seconds", 5, "Interval between `status` events.")
@_make_path_option("--state", "FILE", "Persist the clean reference across restarts.")
@_make_path_option("--log", "FILE", "Append each event to this file, as a line of JSON.")
@_make_path_option("--record", "DIRECTORY", "Save the IQ around each event, as annotated SigMF.")
@click.option(
    "--record-limit",
    type=options.ByteSize(),
    default="2G",
    show_default=True,
    help="Maximum total size of the recordings; the oldest are deleted first.",
)
@options.add_alert_options
@add_server_options()
@add_reporting_options
@_make_path_option("--report", "PAGE.html", "Write a report when the run ends.")
@_make_path_option("--annotate", "OUT", "Write the events of a file: source as SigMF annotations.")
@options.force_option
def monitor(expect: str | None, **kwargs: Any) -> None:
    """Find jamming live, until SIGINT, SIGTERM, SIGHUP or --duration. SOURCE is one of:

    \b
      uhd:ARGS             a USRP, such as uhd: or uhd:serial=3123ABC
      soapy:ARGS           a SoapySDR radio, such as soapy:driver=rtlsdr
      rtl_tcp:HOST[:PORT]  an RTL-SDR behind an rtl_tcp server
      kraken:HOST[:PORT]   a KrakenSDR behind its Heimdall server
      zmq:ADDRESS          a flowgraph's ZeroMQ PUB or PUSH sink
      file:PATH            a recording, as fast as it can be read
      loopback             a simulated radio, jammed for 1 s in every 5

    Specify the clean reference with --train or --profile. With neither, the first second is the
    reference, and the verdict is at best `unchanged`. In a scan, each band has its own reference.

    Exit status: 0 done, 1 --expect not met, 2 invalid input or a failed source.
    """
    require_gnuradio()
    from jamdetect.cli.live_run import MonitorRequest, run_monitor

    sys.exit(report_expectation(run_monitor(MonitorRequest(expect=expect, **kwargs)), expect))
