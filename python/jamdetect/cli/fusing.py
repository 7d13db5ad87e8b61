"""The implementation of `jamdetect fuse`, separate from its options so that --help loads fast."""

import json
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import click

from jamdetect.alerts.dispatcher import AlertDispatcher
from jamdetect.alerts.mqtt.state import FuserStateTracker
from jamdetect.alerts.options import AlertOptions
from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.cli.background_printer import BackgroundPrinter
from jamdetect.cli.paths import check_run_paths
from jamdetect.cli.web_setup import StationFiles, make_destinations
from jamdetect.console import is_stdout_closed, print_line, print_note, track_progress, write_text
from jamdetect.crowd import alert_feed
from jamdetect.crowd.events import CrowdEvent, Start, Verdict, format_names
from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.network.listener import Listener
from jamdetect.crowd.network.round_receiver import LiveRoundAssembler, receive_rounds
from jamdetect.crowd.open_jam_log import read_open_jam
from jamdetect.crowd.page import VerdictHistory, write_report
from jamdetect.crowd.reports.readers import ReportFile
from jamdetect.crowd.reports.rounds import Round
from jamdetect.crowd.reports.schema import DropReason, ReportParser
from jamdetect.crowd.service import FusionService, RoundClock
from jamdetect.crowd.settings import DEFAULT_ADDRESS, FUSER_NAME, FuserSettings
from jamdetect.crowd.simulate import Crowd
from jamdetect.crowd.state import lock_state
from jamdetect.errors import InputError
from jamdetect.files import check_writable
from jamdetect.reporting.fuser_reporter import FuserReporter
from jamdetect.signals import catch_termination_signals
from jamdetect.transport.event_log import EventLog
from jamdetect.transport.utc import format_utc
from jamdetect.units import format_count

# Interval between the status lines of a listening fuser.
STATUS_INTERVAL_SECONDS = 60.0


@dataclass
class FuseJob:
    """One run of the command. The fields are its options."""

    settings: FuserSettings
    reports: Path | None
    listen: str | None
    keys: Path | None
    name: str | None
    simulate: str | None
    period_seconds: float
    frequency_hz: float | None
    state: Path | None
    max_rounds: int | None
    as_json: bool
    events: bool
    log: Path | None
    report: Path | None
    force: bool
    alert_options: AlertOptions
    servers: tuple[str, ...]

    def __post_init__(self) -> None:
        self._is_live = self.reports is None and self.simulate is None
        if (self.reports and self.simulate) or (
            not self._is_live and (self.listen or self.keys or self.name)
        ):
            raise InputError("give one of REPORTS, --simulate, or --listen with its keys")
        if self.servers and not self._is_live:
            raise InputError("--to needs a listening fuser; `jamdetect serve LOG` reads a --log")
        check_run_paths(
            {"--state": self.state, "--log": self.log, "--report": self.report},
            {
                "REPORTS": self.reports,
                "--keys": self.keys and self.keys.glob("*.key*"),
                **self.alert_options.input_paths,
            },
        )
        if self.report:
            if self.report.suffix.lower() not in (".html", ".htm"):
                raise InputError(f"--report must end in .html, got {self.report}")
            check_writable(self.report, self.force)
        self._fuser = Fuser(self.settings)
        self._parser = ReportParser(self._fuser.drops, self.period_seconds, self.frequency_hz)
        click.get_current_context().with_resource(lock_state(self.state))
        self._printer = BackgroundPrinter(self._is_live)
        clock = RoundClock(self.period_seconds, self._is_live)
        self._service = FusionService(self._fuser, clock, self.state, self._print_note)
        self._log = EventLog(self.log) if self.log else None
        self._history = VerdictHistory()
        self._reported_reasons: set[DropReason] = set()
        self._next_status_time = time.monotonic()

    def run(self) -> None:
        signals = catch_termination_signals() if self._is_live else nullcontext(lambda: False)
        with signals as is_stopped, closing(self._printer), self._open_alerts():
            self._fuse_rounds(is_stopped)

    @contextmanager
    def _open_alerts(self) -> Iterator[None]:
        station = f"{socket.gethostname()}-{self.name or FUSER_NAME}"
        tracker = FuserStateTracker(alert_feed.STATUS_INTERVAL_SECONDS + self.period_seconds)
        output_errors = OutputErrorTracker(self._print_note)
        with closing(
            AlertDispatcher(self.alert_options, station, tracker, output_errors)
        ) as alerts:
            self._feeds: list[alert_feed.AlertFeed | FuserReporter] = [
                alert_feed.AlertFeed(self._service, station, alerts.write),
                *([self._open_reporter(output_errors)] if self.servers else []),
            ]
            yield
            alerts.flush()

    def _open_reporter(self, output_errors: OutputErrorTracker) -> FuserReporter:
        files = StationFiles(self.name or FUSER_NAME, self.state)
        reporter = FuserReporter(
            files.station,
            make_destinations(self.servers, self.keys, files),
            output_errors,
            self._service,
            self.period_seconds,
        )
        click.get_current_context().call_on_close(reporter.close)
        return reporter

    def _fuse_rounds(self, is_stopped: Callable[[], bool]) -> None:
        has_other_result = any(
            (self.state, self.log, self.report, self.servers, self.alert_options.has_output)
        )
        with (
            self._open_source(is_stopped) as (name, rounds, round_count),
            track_progress(round_count, "round") as advance,
        ):
            logged_jam = read_open_jam(self.log, self.period_seconds) if self.log else None
            self._emit_events(self._service.close_interrupted_jam(logged_jam))
            for closed_round in islice(rounds, self.max_rounds):
                for verdict, events in self._service.process_round(closed_round):
                    self._show_verdict(verdict)
                    self._emit_events(events)
                advance(1)
                if is_stdout_closed() and not has_other_result:
                    return
        self._emit_events(self._service.finish())
        self._service.write_state()
        for reason in self._fuser.drops.counts:
            self._print_note(self._fuser.drops.format_reason(reason))
        if not self._is_live:
            self._require_verdict(name)
        if not self.as_json:
            self._print_summary()
        if self.report:
            write_report(self.report, name, self._fuser, self._history)

    @contextmanager
    def _open_source(
        self, is_stopped: Callable[[], bool]
    ) -> Iterator[tuple[str, Iterable[Round], int | None]]:
        """Yield the source's name, its rounds, and the round count if it is known."""
        if self.simulate is not None:
            crowd = Crowd(self.simulate)
            yield f"The simulated crowd {self.simulate}", crowd, len(crowd)
        elif self.reports is not None:
            name = "standard input" if str(self.reports) == "-" else self.reports.name
            with click.open_file(str(self.reports), encoding="utf-8-sig") as text:
                file = ReportFile(text, name, self._parser)  # type: ignore[arg-type]
            yield name, file, len(file)
        else:
            address, drops = self.listen or DEFAULT_ADDRESS, self._fuser.drops
            with closing(Listener(address, drops, self.keys, self.name or FUSER_NAME)) as listener:
                self._printer.submit_call(print_line, f"Listening on {listener.address}", err=True)
                assembler = LiveRoundAssembler(self._parser)
                rounds = receive_rounds(listener, assembler, is_stopped, self._print_note)
                yield listener.address, rounds, None

    def _show_verdict(self, verdict: Verdict) -> None:
        self._history.add_verdict(verdict)
        for feed in self._feeds:
            feed.send_verdict(verdict)
        if self.as_json and not self.events:
            self._printer.submit_call(write_text, json.dumps(verdict.as_dict()) + "\n")
        if not self._is_live:
            return
        drops = self._fuser.drops.counts
        for reason in sorted(drops.keys() - self._reported_reasons):
            self._reported_reasons.add(reason)
            self._print_note(self._fuser.drops.format_reason(reason))
        has_just_trained = verdict.training and not self._fuser.is_training
        if has_just_trained or time.monotonic() >= self._next_status_time:
            self._next_status_time = time.monotonic() + STATUS_INTERVAL_SECONDS
            self._printer.submit_call(
                print_line,
                f"round {verdict.round}: {'trained' if has_just_trained else verdict.state}, "
                f"{format_count(verdict.sensors, 'sensor')}, {len(verdict.distrusted)} distrusted, "
                f"{format_count(drops.total(), 'report')} dropped",
                err=True,
            )

    def _emit_events(self, events: list[CrowdEvent]) -> None:
        for event in events:
            self._history.add_event(event)
            for feed in self._feeds:
                feed.send_event(event)
            if self._log is not None:
                self._log.write_or_warn(event.as_dict(), self._print_note)
            if not self.as_json:
                prefix = "" if event.time is None else f"{format_utc(event.time)}  "
                self._printer.submit_call(
                    print_line,
                    f"{prefix}{event}",
                    color="red" if isinstance(event, Start) else None,
                )
            elif self.events:
                self._printer.submit_call(write_text, json.dumps(event.as_dict()) + "\n")

    def _print_note(self, text: str) -> None:
        self._printer.submit_call(print_note, text)

    def _require_verdict(self, name: str) -> None:
        states = self._history.state_counts
        if states["clear"] or states["jammed"] or (self.state and states["training"]):
            return
        if states["training"] and (self._fuser.is_training or not states["unknown"]):
            raise InputError(
                f"{name} ended after {format_count(states['training'], 'round')} of training: "
                "give a smaller --train, or keep the floors with --state"
            )
        if self._fuser.is_training:
            raise InputError(
                f"no round of {name} has {self.settings.min_sensors} sensors: "
                "if they report by time, give a longer --period"
            )

    def _print_summary(self) -> None:
        states = self._history.state_counts
        rounds = ", ".join(f"{states[s]:,} {s}" for s in ("training", "clear", "jammed", "unknown"))
        self._printer.submit_call(
            print_line, f"{format_count(self._history.jam_count, 'jam')}. Rounds: {rounds}."
        )
        distrusted = self._fuser.sensor_table.get_distrusted_names()
        names = format_names(distrusted)
        sensors = format_count(len(self._fuser.sensor_table.names), "sensor")
        self._printer.submit_call(
            print_line, f"Distrusted {len(distrusted)} of {sensors}{': ' if names else '.'}{names}"
        )
