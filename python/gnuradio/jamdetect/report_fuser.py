"""The fuser of a crowd of sensors."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.messages import from_pmt
from jamdetect.console import escape_control_characters
from jamdetect.crowd.events import CrowdEvent
from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.reports.rounds import DEFAULT_LATE_ROUNDS, Round, RoundAssembler
from jamdetect.crowd.reports.schema import ReportParser
from jamdetect.crowd.service import FusionService, RoundClock
from jamdetect.crowd.settings import FuserSettings
from jamdetect.crowd.state import lock_state
from jamdetect.errors import InputError


class report_fuser(Block):
    """Fuse dictionaries on the port `reports` into `verdicts`, one per round, and `events`.

    Args:
        period_seconds: The length of a round, for reports that give a time.
        late_rounds: How far a sensor may lag behind the others. Unthrottled branches of a
            flowgraph drift apart by whole buffers, so give more for those.
        state: A file that keeps floors and trust from one run to the next.
    """

    def __init__(
        self,
        train_rounds: int = FuserSettings.train_rounds,
        method: str = FuserSettings.method,
        min_sensors: int = FuserSettings.min_sensors,
        period_seconds: float = 1.0,
        late_rounds: int = DEFAULT_LATE_ROUNDS,
        state: str | Path = "",
    ) -> None:
        self.fuser = Fuser(FuserSettings(method, train_rounds, min_sensors))
        self._parser = ReportParser(self.fuser.drops, period_seconds)
        self._assembler = RoundAssembler(self.fuser.drops, late_rounds)
        self._state_path = Path(state) if state else None
        self._state_lock = ExitStack()
        self._service = FusionService(
            self.fuser,
            RoundClock(period_seconds),
            self._state_path,
            self.print_warning,
        )
        super().__init__("report_fuser", out_ports=["verdicts", "events"])
        self.add_message_handler("reports", self._handle_report)

    def begin_run(self) -> None:
        self._state_lock.close()
        self._state_lock.enter_context(lock_state(self._state_path))
        self._publish_events(self._service.close_interrupted_jam())

    def finish_run(self) -> None:
        self._fuse_rounds(self._assembler.finish())
        self._publish_events(self._service.finish())
        with self._state_lock:
            self._service.write_state()
        for reason in self.fuser.drops.counts:
            self.print_warning(escape_control_characters(self.fuser.drops.format_reason(reason)))
        if self.fuser.is_training:
            round_count = self.fuser.trained_round_count
            self.print_warning(f"the run ended after {round_count} rounds, still in training")

    def _handle_report(self, message: Any) -> None:
        try:
            fields = from_pmt(message)
        except InputError as error:
            self.fuser.drops.add("malformed", str(error))
            return
        if report := self._parser.parse_report(fields, "a message"):
            self._assembler.add_report(report)
            self._fuse_rounds(self._assembler.iter_closed_rounds())

    def _fuse_rounds(self, rounds: Iterable[Round]) -> None:
        for closed_round in rounds:
            for verdict, events in self._service.process_round(closed_round):
                self.publisher.publish("verdicts", verdict.as_dict())
                self._publish_events(events)

    def _publish_events(self, events: list[CrowdEvent]) -> None:
        for event in events:
            self.publish_event(event.as_dict())
