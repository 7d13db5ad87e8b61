"""Grouping of arriving reports into rounds, by the median sensor's clock."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median_low
from typing import NamedTuple

from jamdetect.crowd.reports.schema import MAX_SENSORS, DropCounter, Report

# A round stays open for late reports until the median sensor is ahead by this round count.
DEFAULT_LATE_ROUNDS = 2
# Rounds without a report after which a sensor is no longer awaited.
SENDER_TIMEOUT_ROUNDS = 5
# Reports of one sensor that may be buffered for future rounds: twice a sender's queue.
MAX_PENDING_REPORTS = 512
# Longest run of empty rounds that each get a verdict. A longer run shares one.
MAX_GAP_ROUNDS = 100
# Consecutive late reports from a majority of sensors that mean that their numbering restarted.
RENUMBER_LATE_COUNT = 3


class Round(NamedTuple):
    """The reports of one round, at most one from each sensor."""

    number: int
    reports: list[Report]


@dataclass(slots=True)
class _SenderState:
    latest_round: int = 0
    # The assembler's count of closed rounds when this sensor last reported.
    last_active_count: int = 0
    consecutive_late_count: int = 0
    pending: dict[int, Report] = field(default_factory=dict)


class RoundAssembler:
    """Closes a round when every sensor has reported it, or the majority has moved past it.

    No decision depends on a single sensor, so one wrong clock neither stalls nor advances the
    rounds. Only `expire_round` depends on the caller's clock.
    """

    def __init__(self, drops: DropCounter, late_rounds: int = DEFAULT_LATE_ROUNDS) -> None:
        self._drops = drops
        self._late_rounds = late_rounds
        self._senders: dict[str | int, _SenderState] = {}
        self._closed_count = self._startup_expiry_count = 0
        self.next_round: int | None = None

    @property
    def sender_count(self) -> int:
        return len(self._senders)

    def add_report(self, report: Report) -> None:
        """Add a report that has a `round`. Only a sensor's first report of a round is kept."""
        name, number = report.sensor, report.round
        assert number is not None
        sender = self._senders.get(name)
        if sender is None:
            if len(self._senders) >= MAX_SENSORS:
                self._drops.add("too_many", f"{name}: over {MAX_SENSORS} sensors")
                return
            sender = self._senders[name] = _SenderState()
        sender.latest_round, sender.last_active_count = number, self._closed_count
        if self.next_round is not None and number < self.next_round:
            sender.consecutive_late_count += 1
            self._drops.add("late", f"{name}: round {number} came in round {self.next_round}")
            return
        sender.consecutive_late_count = 0
        if number in sender.pending:
            self._drops.add("repeated", f"{name}: round {number}")
            return
        sender.pending[number] = report
        if len(sender.pending) > MAX_PENDING_REPORTS:
            del sender.pending[furthest := max(sender.pending)]
            self._drops.add("early", f"{name}: round {furthest} came in round {self.next_round}")

    def iter_closed_rounds(self) -> Iterator[Round]:
        """Yield the complete rounds. The cost grows with the sensor count, not the reports."""
        while len(senders := self._senders.values()) >= 2:
            median_round = self._compute_median_round()
            if self.next_round is None:
                # The first round stays open until the other sensors' reports can have arrived.
                first_round = self._find_first_round(median_round)
                if median_round - first_round < self._late_rounds:
                    return
                self._skip_to_round(first_round)
            elif self._has_numbering_restarted():
                for sender in senders:
                    sender.consecutive_late_count = 0
                yield self._close_round(median_round)
                continue
            elif self._is_long_gap(self.next_round, median_round):
                self._skip_to_round(max(self.next_round, self._find_first_round(median_round)))
            number = self._get_next_round()
            if median_round < number + self._late_rounds and not self._is_complete(number):
                return
            yield self._close_round(number)

    def expire_round(self, number: int) -> Round:
        """Close the next round now. If there has been none, call it `number`."""
        if self.next_round is None:
            # A crowd that is starting up gets the same timeout as one that is running.
            self._startup_expiry_count += len(self._senders) >= 2
            if self._startup_expiry_count <= self._late_rounds + 2:
                return Round(number, [])
        return self._close_round(self._get_next_round())

    def finish(self) -> Iterator[Round]:
        """Yield the open rounds that at least two sensors have reported."""
        yield from self.iter_closed_rounds()
        if self.next_round is None and len(self._senders) >= 2:
            yield self._close_round(self._get_next_round())
        while self.next_round is not None and self._has_quorum(self.next_round):
            yield self._close_round(self.next_round)

    def _get_next_round(self) -> int:
        if self.next_round is not None:
            return self.next_round
        return self._find_first_round(self._compute_median_round())

    def _compute_median_round(self) -> int:
        return median_low(sender.latest_round for sender in self._senders.values())

    def _has_numbering_restarted(self) -> bool:
        senders = self._senders.values()
        late_count = sum(sender.consecutive_late_count >= RENUMBER_LATE_COUNT for sender in senders)
        return 2 * late_count > len(senders)

    def _is_long_gap(self, number: int, median_round: int) -> bool:
        return median_round > number + MAX_GAP_ROUNDS and not self._has_quorum(number)

    def _is_complete(self, number: int) -> bool:
        return all(
            number in sender.pending or sender.latest_round > number + MAX_GAP_ROUNDS
            for sender in self._senders.values()
        ) and self._has_quorum(number)

    def _has_quorum(self, number: int) -> bool:
        return sum(number in sender.pending for sender in self._senders.values()) >= 2

    def _find_first_round(self, median_round: int) -> int:
        """Return the earliest round that two sensors have reported, or `median_round`.

        A round far before `median_round` needs most sensors: it then comes from their full
        queues, and not from wrong clocks.
        """
        senders = self._senders.values()
        report_counts = Counter(number for sender in senders for number in sender.pending)
        shared_rounds = (
            number
            for number, count in report_counts.items()
            if count >= 2
            and (number >= median_round - MAX_PENDING_REPORTS or 2 * count > len(senders))
        )
        return min([median_round, *shared_rounds])

    def _skip_to_round(self, number: int) -> None:
        """Make `number` the next round, and count the buffered reports before it as late."""
        self.next_round = number
        for name, sender in self._senders.items():
            for late_number in [each for each in sender.pending if each < number]:
                del sender.pending[late_number]
                self._drops.add("late", f"{name}: round {late_number} came in round {number}")

    def _close_round(self, number: int) -> Round:
        self.next_round = number + 1
        self._closed_count += 1
        reports, timed_out_names = [], []
        for name, sender in self._senders.items():
            if (report := sender.pending.pop(number, None)) is not None:
                reports.append(report)
                sender.last_active_count = self._closed_count
            elif self._closed_count - sender.last_active_count > SENDER_TIMEOUT_ROUNDS:
                window = range(number + 1, number + MAX_PENDING_REPORTS + 1)
                sender.pending = {n: r for n, r in sender.pending.items() if n in window}
                if not sender.pending:
                    timed_out_names.append(name)
        for name in timed_out_names:
            del self._senders[name]
        return Round(number, reports)
