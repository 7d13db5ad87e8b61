"""Rounds from a socket, with a rate limit per sensor and a timeout for outages."""

import math
import time
from collections.abc import Callable, Iterator

from jamdetect.crowd.network.listener import Listener
from jamdetect.crowd.network.rate_limit import RateLimiter
from jamdetect.crowd.network.sender import MAX_RECONNECT_INTERVAL_MS
from jamdetect.crowd.reports.rounds import DEFAULT_LATE_ROUNDS, Round, RoundAssembler
from jamdetect.crowd.reports.schema import ReportParser

# Sustained rate limit of one sensor.
MAX_REPORTS_PER_PERIOD = 10
# Intervals at which the open rounds are checked, and the key directory.
POLL_INTERVAL_SECONDS, KEY_RELOAD_SECONDS = 0.05, 5.0
# Lower bound on the outage timeout, however short the rounds are.
MIN_TIMEOUT_SECONDS = 1.0
# Sensors that started first reconnect at different times, each with its queue. The first round
# stays open until none has connected for STARTUP_IDLE_SECONDS, or for MAX_STARTUP_SECONDS.
STARTUP_IDLE_SECONDS, MAX_STARTUP_SECONDS = 2 * MAX_RECONNECT_INTERVAL_MS / 1000, 10.0


class LiveRoundAssembler:
    """Groups messages into rounds. After a timeout, one round expires per period."""

    def __init__(self, parser: ReportParser, late_rounds: int = DEFAULT_LATE_ROUNDS) -> None:
        self._parser = parser
        self._assembler = RoundAssembler(parser.drops, late_rounds)
        self._rate_limiter = RateLimiter(parser.period_seconds / MAX_REPORTS_PER_PERIOD)
        self._timeout_seconds = max((late_rounds + 2) * parser.period_seconds, MIN_TIMEOUT_SECONDS)
        self._deadline = self._polled_at = self._startup_deadline = -math.inf
        self._startup_limit = math.inf

    def add_message(self, data: bytes, sensor: str | None, now: float) -> None:
        """Add one message. An authenticated `sensor` spends a token even on a malformed one."""
        if sensor is not None and not self._admit_message(sensor, now):
            return
        report = self._parser.parse_report(data, sensor or "a sensor", sensor)
        if report and (sensor is not None or self._admit_message(report.sensor, now)):
            if report.time is None:
                # A round that is named by its number takes its time from its reports' arrival.
                report.time = time.time()
            sender_count = self._assembler.sender_count
            self._assembler.add_report(report)
            if self._assembler.next_round is None and self._assembler.sender_count > sender_count:
                self._extend_startup(now)

    def iter_closed_rounds(self, now: float) -> Iterator[Round]:
        """Yield the rounds that have closed by `now`, on a monotonic clock."""
        # If the fuser itself stalled, the reports are still in its receive queue.
        if now - self._polled_at > self._timeout_seconds / 2:
            self._deadline = now + self._timeout_seconds
        self._polled_at = now
        if now < self._startup_deadline:
            self._deadline = max(self._deadline, now + self._parser.period_seconds)
            return
        for closed_round in self._assembler.iter_closed_rounds():
            self._deadline = now + self._timeout_seconds
            self._rate_limiter.remove_full_buckets(now)
            yield closed_round
        if now >= self._deadline:
            period = self._parser.period_seconds
            self._deadline = max(self._deadline + period, now)
            self._rate_limiter.remove_full_buckets(now)
            yield self._assembler.expire_round(int((time.time() - self._timeout_seconds) / period))

    def finish(self) -> Iterator[Round]:
        return self._assembler.finish()

    def _extend_startup(self, now: float) -> None:
        # One sensor closes no round, so the wait begins with the second.
        if self._assembler.sender_count >= 2:
            self._startup_limit = min(self._startup_limit, now + MAX_STARTUP_SECONDS)
            self._startup_deadline = min(now + STARTUP_IDLE_SECONDS, self._startup_limit)

    def _admit_message(self, sensor: str | int, now: float) -> bool:
        if self._rate_limiter.acquire_token(sensor, now):
            return True
        self._parser.drops.add(
            "too_fast", f"{sensor}: over {MAX_REPORTS_PER_PERIOD} reports a round"
        )
        return False


def receive_rounds(
    listener: Listener,
    assembler: LiveRoundAssembler,
    should_stop: Callable[[], bool],
    warn: Callable[[str], None],
) -> Iterator[Round]:
    """Yield rounds as they close, until `should_stop`; then those that are still open."""
    next_poll_time = next_reload_time = now = time.monotonic()
    while not should_stop():
        if listener.key_registry is not None and now >= next_reload_time:
            next_reload_time = now + KEY_RELOAD_SECONDS
            for error in listener.key_registry.reload_keys():
                warn(error)
        for data, sensor in listener.receive_messages(POLL_INTERVAL_SECONDS):
            assembler.add_message(data, sensor, time.monotonic())
        now = time.monotonic()
        if now >= next_poll_time:
            next_poll_time = now + POLL_INTERVAL_SECONDS
            yield from assembler.iter_closed_rounds(now)
    yield from assembler.finish()
