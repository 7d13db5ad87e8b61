"""`jamdetect doctor`: check the installation, the drivers and a source's levels."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import click
from click.core import ParameterSource

from jamdetect import console
from jamdetect.cli import options
from jamdetect.cli.gnuradio_loader import require_gnuradio
from jamdetect.cli.options.source import add_source_options
from jamdetect.doctor.environment import check_python
from jamdetect.doctor.finding import Finding
from jamdetect.doctor.usb import check_usb_radios, find_usb_radios
from jamdetect.errors import InputError, SourceError
from jamdetect.live.source_config import SourceConfig
from jamdetect.text import describe_receiver

DEFAULT_DURATION_SECONDS = 2.0
_STATUS_COLORS = {"ok": "green", "missing": None, "problem": "red"}


class _OptionalSourceCommand(click.Command):
    """Without SOURCE, it checks the installation instead of calling the command's function."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        next(param for param in self.params if param.name == "source").required = False

    def invoke(self, ctx: click.Context) -> Any:
        if ctx.params["source"] is not None:
            return super().invoke(ctx)
        for param in self.params:
            is_given = ctx.get_parameter_source(param.name or "") is ParameterSource.COMMANDLINE
            if is_given and param.name != "as_json":
                raise InputError(f"{param.opts[0]} needs a SOURCE, such as soapy:driver=rtlsdr")
        return _print_findings(_check_installation(), ctx.params["as_json"])


@click.command(
    cls=_OptionalSourceCommand, short_help="Check the installation, the drivers and a radio's gain."
)
@add_source_options
@options.json_option
def doctor(source_config: SourceConfig, duration: float | None, as_json: bool) -> None:
    """List what is installed and attached, what is missing, and the command that fixes it.

    With a SOURCE, as for `monitor`, also measure its noise floor and headroom for --duration
    (default 2 s), and recommend a gain. Do that while the band is not jammed.

    \b
    Examples:
      jamdetect doctor
      jamdetect doctor soapy:driver=rtlsdr --frequency 433.92M --rate 1M --gain 30

    Exit status: 0 done, whatever was found; 2 invalid input or a failed source.
    """
    if source_config.agc:
        raise InputError("--agc hides the levels that a gain is chosen from: give --gain instead")
    _print_findings(_check_installation(), as_json)
    _print_findings(_check_source(source_config, duration or DEFAULT_DURATION_SECONDS), as_json)


def _check_installation() -> Iterator[Finding]:
    yield from check_python()
    radios = find_usb_radios()
    try:
        require_gnuradio()
    except SourceError as error:
        detail = f"radios and blocks need it in this Python ({error.__cause__})"
        yield Finding("missing", "GNU Radio", detail, "./run demo  # or see docs/install.md")
    else:
        from gnuradio.jamdetect.sources.installation import check_gnuradio

        yield from check_gnuradio(radios)
    yield from check_usb_radios(radios)


def _check_source(config: SourceConfig, duration_seconds: float) -> Iterator[Finding]:
    require_gnuradio()
    from gnuradio.jamdetect._runtime.level_sink import LevelSink
    from gnuradio.jamdetect.sources import open_source, run_source
    from jamdetect.doctor.levels import check_levels

    source = open_source(config)
    sink = LevelSink(source.receiver)
    run_source(source, sink, duration_seconds)
    yield Finding("ok", "Source", f"{source.name}: {describe_receiver(source.receiver)}")
    if source.is_live and sink.gap_count:
        detail = f"samples were lost {sink.gap_count} times in {duration_seconds:g} s"
        yield Finding("problem", "Stream", detail, "lower --rate, or use another USB port")
    yield from check_levels(sink.meter.measure_levels(), source.receiver.gain_db, source.gain_table)


def _print_findings(findings: Iterable[Finding], as_json: bool) -> None:
    for finding in findings:
        if as_json:
            console.print_line(json.dumps(asdict(finding)))
            continue
        line = f"{finding.status:8} {finding.subject:19} {finding.detail}"
        console.print_line(line, color=_STATUS_COLORS[finding.status])
        if finding.remedy:
            console.print_line(f"{'':28} fix: {finding.remedy}")
