"""Assembly of a `monitor` run. Unlike the command's own module, this one loads GNU Radio."""

import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

import click

from gnuradio.jamdetect._runtime.service_block import ServiceBlock
from gnuradio.jamdetect.sources import BandScanner, Source, open_source, run_source
from gnuradio.jamdetect.sources.base import MAX_TUNING_ERROR_FRACTION
from jamdetect import console
from jamdetect.alerts.dispatcher import AlertDispatcher
from jamdetect.alerts.mqtt.state import MonitorStateTracker
from jamdetect.alerts.options import AlertOptions
from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.cli import web_setup
from jamdetect.cli.expectation import check_expectation
from jamdetect.cli.live_display import Display, format_scan_plan
from jamdetect.cli.options import resolve_command_settings
from jamdetect.cli.options.web import ReportingOptions, ServerOptions
from jamdetect.cli.paths import check_run_paths
from jamdetect.errors import InputError, ProfileError
from jamdetect.events import Event, Summary, Verdict
from jamdetect.live.clips import list_clip_files
from jamdetect.live.clock import SampleClock
from jamdetect.live.outputs import Outputs
from jamdetect.live.recorder import Recorder
from jamdetect.live.scan import ScanPlan
from jamdetect.live.service import MonitorService, ServiceOptions
from jamdetect.live.source_config import SourceConfig
from jamdetect.live.state import StateFile, get_journal_path
from jamdetect.monitor import Monitor
from jamdetect.profile import Profile, merge_profiles
from jamdetect.recordings.annotate import Annotator
from jamdetect.recordings.sigmf_meta import list_sigmf_paths
from jamdetect.recordings.spatial import apply_array_metadata
from jamdetect.report import ScoreCollector, StreamCollector, check_report_path, write_report
from jamdetect.reporting.monitor_reporter import MonitorReporter
from jamdetect.settings import Settings
from jamdetect.signals import catch_termination_signals
from jamdetect.transport.event_log import EventLog


@dataclass(frozen=True)
class MonitorRequest:
    """The options of `monitor`."""

    source_config: SourceConfig
    scan_plan: ScanPlan | None
    duration: float | None
    settings: Settings
    profile: Profile | None
    expect: str | None
    as_json: bool
    station: str | None
    status_seconds: float
    state: Path | None
    log: Path | None
    record: Path | None
    record_limit: int
    alert_options: AlertOptions
    server_options: ServerOptions
    reporting_options: ReportingOptions
    report: Path | None
    annotate: Path | None
    force: bool

    @property
    def has_other_result(self) -> bool:
        """Whether the run is of use without standard output."""
        files = self.state, self.log, self.record, self.report, self.annotate
        return any((*files, self.alert_options.has_output, self.has_web_output, self.expect))

    @property
    def has_web_output(self) -> bool:
        return self.server_options.http is not None or bool(self.reporting_options.servers)


def run_monitor(request: MonitorRequest) -> Verdict:
    """Monitor until the source ends or fails or a signal comes, and return the verdict."""
    _check_paths(request)
    state = None if request.state is None else StateFile(request.state)
    if state is not None:
        click.get_current_context().call_on_close(state.close)
    request = _apply_saved_state(request, state)
    _validate_request(request)
    outputs = _open_outputs(request, state)
    source = open_source(request.source_config)
    scanner = None if request.scan_plan is None else BandScanner(source, request.scan_plan)
    if scanner is not None:
        request = replace(request, scan_plan=scanner.plan)
    annotator = None
    if request.annotate is not None and source.recording is not None:
        annotator = Annotator(source.recording, request.annotate)
        check_run_paths({"--annotate": annotator.replaced_paths}, recordings=_get_inputs(request))
        annotator.check_writable(request.force)
    display = Display(source.receiver, request.as_json, is_scanning=scanner is not None)
    outputs.show_event, outputs.is_live = display.show_event, source.is_live
    scores = None if request.report is None else ScoreCollector()
    collector = None
    if request.report is not None:
        collector = StreamCollector(PurePath(source.name).name, source.receiver)

    monitor = _make_monitor(request, source, scores)
    name = request.station or (socket.gethostname() if source.is_live else None)
    options = ServiceOptions(name, source.is_live, request.status_seconds)
    clock = SampleClock(time.time())
    recorder = _make_recorder(request, source, outputs, clock, name)
    if not request.as_json:
        console.print_heading(source.name, source.receiver, _compute_sample_count(request, source))
        if request.scan_plan is not None:
            console.print_line(format_scan_plan(request.scan_plan))
    service = MonitorService(
        monitor, outputs, options, clock, recorder, collector, display.draw_status
    )
    events: list[Event] = []
    on_event = None if annotator is None else events.append
    with catch_termination_signals() as is_stopped:
        outputs.is_stopped = is_stopped
        try:
            summary, failure = _run_flowgraph(
                source, scanner, service, outputs, request.duration, on_event, is_stopped
            )
        finally:
            display.erase_status()
        if request.report and collector and collector.event_selection.summary is not None:
            write_report(request.report, collector, scores=scores)
            console.print_line(f"Wrote {request.report}", err=True)
    if failure is not None:
        raise failure
    if annotator is not None:
        annotator.write(events)
        console.print_line(f"Wrote {annotator.meta_path}", err=True)
    return summary.verdict


def _run_flowgraph(
    source: Source,
    scanner: BandScanner | None,
    service: MonitorService,
    outputs: Outputs,
    duration: float | None,
    on_event: Callable[[Event], None] | None,
    is_stopped: Callable[[], bool],
) -> tuple[Summary, Exception | None]:
    """Run the flowgraph, and close `service` however the run ends."""
    block = ServiceBlock("monitor", service, on_event=on_event)
    failure = None
    try:
        with console.print_recording_notes(*filter(None, [source.recording])):
            run_source(
                source,
                block,
                duration,
                scanner=scanner,
                on_poll=outputs.raise_if_failed,
                should_stop=is_stopped,
            )
    except Exception as error:
        failure = error
    return service.close(failure), failure


def _get_inputs(request: MonitorRequest) -> list[Path]:
    config = request.source_config
    return [Path(config.address)] if config.kind == "file" else []


def _check_paths(request: MonitorRequest) -> None:
    state, record = request.state, request.record
    outputs = {
        "--state": state,
        "the journal of --state": get_journal_path(state) if state else None,
        "--log": request.log,
        "--report": request.report,
        "--record": [record, *list_clip_files(record)] if record else None,
        "--history": request.server_options.history,
    }
    # --annotate may update the input's metadata. It is checked when the input is open.
    inputs = {"--annotate": list_sigmf_paths(request.annotate) if request.annotate else None}
    all_inputs = {
        **inputs,
        **request.alert_options.input_paths,
        **request.server_options.input_paths,
    }
    check_run_paths(outputs, all_inputs, _get_inputs(request), updated_profile=state)


def _apply_saved_state(request: MonitorRequest, state: StateFile | None) -> MonitorRequest:
    """Replace --train or --profile, which only initialize a state, with the saved state."""
    if state is None or state.profile is None:
        return request
    has_trusted_reference = (
        request.profile.is_reference_trusted if request.profile else request.settings.train_seconds
    )
    bands, used_bands = state.profile.bands, _find_used_bands(request, state.profile)
    if has_trusted_reference and not all(band.is_reference_trusted for band in used_bands):
        console.print_note(f"{state.path} trained on itself, so --train or --profile replaces it")
        bands = [band for band in bands if band.is_reference_trusted or band not in used_bands]
        state.profile = merge_profiles(bands) if bands else None
        if state.profile is None or request.scan_plan is None:
            return request
    settings = resolve_command_settings(state.profile, train_seconds=None)
    if request.scan_plan is None:
        return replace(request, settings=settings, profile=state.profile)
    # --train and --profile still initialize the bands that the state lacks.
    return replace(
        request,
        settings=replace(settings, train_seconds=request.settings.train_seconds),
        profile=merge_profiles(filter(None, [request.profile, state.profile])),
    )


def _find_used_bands(request: MonitorRequest, profile: Profile) -> list[Profile]:
    """Return the bands at the requested frequencies, which the radio has not rounded yet."""
    config, plan = request.source_config, request.scan_plan
    if config.frequency_hz is None:
        return profile.bands[:1]
    used_bands = [
        band
        for band in profile.bands
        for frequency_hz in (plan.frequencies_hz if plan else [config.frequency_hz])
        if abs((band.receiver.frequency_hz or frequency_hz) - frequency_hz)
        <= MAX_TUNING_ERROR_FRACTION * band.receiver.rate_hz
    ]
    return used_bands if used_bands or plan else profile.bands[:1]


def _validate_request(request: MonitorRequest) -> None:
    """Reject options that would otherwise fail only at the end of the run."""
    check_expectation(request.expect, request.settings, request.profile)
    train_seconds, plan = request.settings.train_seconds, request.scan_plan
    band_count = len(plan.frequencies_hz) if plan else 1
    if (
        train_seconds
        and request.profile is None
        and request.duration
        and request.duration <= band_count * train_seconds
    ):
        bands_text = f" in each of {band_count} bands" if plan else ""
        raise InputError(
            f"--duration must be longer than --train ({train_seconds:g} s{bands_text}), "
            f"got {request.duration:g}"
        )
    if request.annotate is not None and request.source_config.kind != "file":
        raise InputError("--annotate needs a file: source; --record saves annotated live samples")
    web_setup.check_monitor_options(request.server_options, request.reporting_options)
    if request.has_web_output and request.source_config.kind == "file":
        raise InputError("--http and --to need a live source; --report draws a file: source")
    if request.station is not None and not request.station.isprintable():
        raise InputError(f"--station must be printable text, got {request.station!r}")
    if request.report is not None:
        check_report_path(request.report, request.force)


def _open_outputs(request: MonitorRequest, state: StateFile | None) -> Outputs:
    outputs = Outputs(
        state=state,
        is_terminal_essential=not request.has_other_result,
        unblock_terminal=console.discard_blocked_output,
    )
    if request.log is not None:
        outputs.log = EventLog(request.log)
    station = request.station or socket.gethostname()
    outputs.alerts = AlertDispatcher(
        request.alert_options,
        station,
        MonitorStateTracker(request.status_seconds),
        outputs.output_errors,
    )
    click.get_current_context().call_on_close(outputs.alerts.close)
    if request.has_web_output:
        outputs.web = _open_reporter(request, station, outputs.output_errors)
    return outputs


def _open_reporter(
    request: MonitorRequest, station: str, output_errors: OutputErrorTracker
) -> MonitorReporter:
    """Return the output for --http and --to."""
    options = request.reporting_options
    files = web_setup.StationFiles(station, request.state, request.source_config.kind == "loopback")
    position = web_setup.make_position(options)
    destinations = web_setup.make_destinations(options.servers, options.keys, files)
    if request.server_options.http is not None:
        destinations.append(
            web_setup.start_local_server(request.server_options, files, output_errors)
        )
    reporter = MonitorReporter(station, destinations, output_errors, position, request.record)
    click.get_current_context().call_on_close(reporter.close)
    return reporter


def _compute_sample_count(request: MonitorRequest, source: Source) -> int | None:
    """Return the run's sample count, if it is known."""
    lengths = [
        None if source.recording is None else source.recording.samples,
        None if request.duration is None else round(request.duration * source.receiver.rate_hz),
    ]
    return min((length for length in lengths if length is not None), default=None)


def _make_monitor(
    request: MonitorRequest, source: Source, scores: ScoreCollector | None
) -> Monitor:
    settings, recording = request.settings, source.recording
    if source.config.kind == "kraken" and settings.array is not None:
        settings = replace(settings, calibrated=True)  # Heimdall matches the channels itself.
    try:
        monitor = Monitor(
            source.receiver,
            settings if recording is None else apply_array_metadata(settings, recording),
            request.profile,
            live=source.is_live,
            on_trace=scores,
            total_samples=_compute_sample_count(request, source),
            scan_frequencies_hz=request.scan_plan.frequencies_hz[1:] if request.scan_plan else (),
        )
    except ProfileError as error:
        if request.state is None or not request.state.exists():
            raise
        raise ProfileError(f"{request.state}: {error} (delete it to retrain)") from error
    monitor.truncation = None if recording is None else recording.truncation
    return monitor


def _make_recorder(
    request: MonitorRequest, source: Source, outputs: Outputs, clock: SampleClock, name: str | None
) -> Recorder | None:
    if request.record is None:
        return None
    return Recorder(
        request.record,
        request.record_limit,
        source.receiver,
        outputs.output_errors,
        clock.get_sample_time,
        source.is_live,
        request.settings.min_duration_seconds,
        {"jamdetect:station": name} if name else {},
    )
