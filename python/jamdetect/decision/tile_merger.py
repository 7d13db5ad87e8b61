"""One event for a source that spans several tiles of a power survey."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, get_args

from jamdetect.decision.assembler import EventAssembler, EventState, OpenEvent
from jamdetect.decision.merging import has_estimate_changed
from jamdetect.events import AffectedChannel, Event, EventEstimate, Severity

# A harmless source is reported after this many steps, or at its end. Until then it may turn out
# to be the edge of a jammer in the next tile.
HOLD_STEPS = 4
# Bands are one source if at most this many bins lie between them.
MAX_SPACING_BINS = 3
# The same for a jammer and what began with it, since a stronger signal can hide a part of it.
MAX_HIDDEN_BINS = 64
# Ended parts that a group remembers, and channels that it lists.
MAX_ENDED_PART_COUNT = 256
MAX_CHANNEL_COUNT = 32


class Part(NamedTuple):
    """The event of one tile, over the samples [start_sample, stop_sample)."""

    key: Hashable
    start_sample: int
    stop_sample: int
    estimate: EventEstimate
    has_ended: bool

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.estimate.low_hz or 0.0, self.estimate.high_hz or 0.0


@dataclass(eq=False)
class _Group:
    event: OpenEvent
    parts: dict[Hashable, Part] = field(default_factory=dict)
    step_count: int = 0

    @property
    def is_reported(self) -> bool:
        return self.event.state is EventState.REPORTED


class TileMerger:
    """Groups the tiles' events whose bands touch, and reports each group as one event.

    A frame of `assembler` is one sample of the survey.
    """

    def __init__(self, assembler: EventAssembler, bin_width_hz: float) -> None:
        self._assembler = assembler
        self._bin_width_hz = bin_width_hz
        self._groups: list[_Group] = []

    def process_parts(self, parts: Iterable[Part], decision_sample: int) -> list[Event]:
        """Take the parts that are open after a step, or that ended in it."""
        groups_by_key = {key: group for group in self._groups for key in group.parts}
        new_parts = []
        for part in parts:
            if (group := groups_by_key.get(part.key)) is None:
                new_parts.append(part)
            else:
                group.parts[part.key] = part
        for part in new_parts:
            self._add_part(part)
        return [
            event
            for group in self._groups[:]
            for event in self._report_group(group, decision_sample)
        ]

    def _add_part(self, part: Part) -> None:
        neighbors = [
            group
            for group in self._groups
            if any(self._is_same_source(part, other) for other in group.parts.values())
        ]
        if not neighbors:
            neighbors = [_Group(OpenEvent(part.start_sample, part.stop_sample))]
            self._groups += neighbors
        group = max(neighbors, key=lambda each: each.is_reported)
        group.parts[part.key] = part
        # Two events that have both been reported stay apart.
        for other in neighbors:
            if other is not group and not other.is_reported:
                group.parts |= other.parts
                self._groups.remove(other)

    def _is_same_source(self, first: Part, second: Part) -> bool:
        lows_hz, highs_hz = zip(first.band_hz, second.band_hz, strict=True)
        spacing_bins = round((max(lows_hz) - min(highs_hz)) / self._bin_width_hz)
        if spacing_bins > MAX_SPACING_BINS:
            has_jammer = first.estimate.jamming or second.estimate.jamming
            has_same_onset = first.start_sample == second.start_sample
            return has_jammer and has_same_onset and spacing_bins <= MAX_HIDDEN_BINS
        earlier, later = sorted((first, second), key=lambda part: part.start_sample)
        if earlier.has_ended and earlier.stop_sample < later.start_sample:
            return False
        # A transmitter that had been on for long is not a part of a jammer that starts beside it.
        delay = later.start_sample - earlier.start_sample
        is_simultaneous = delay <= later.stop_sample - later.start_sample
        return is_simultaneous or (first.estimate.jamming and second.estimate.jamming)

    def _report_group(self, group: _Group, decision_sample: int) -> list[Event]:
        event, parts = group.event, list(group.parts.values())
        group.step_count += 1
        deciding = [part for part in parts if part.estimate.jamming] or parts
        onset_sample = min(part.start_sample for part in deciding)
        event.onset_index = event.onset_index if group.is_reported else onset_sample
        event.stop_index = max(part.stop_sample for part in deciding)
        estimate = _merge_parts(deciding, event.estimate)
        if all(part.has_ended for part in deciding):
            # Harmless parts that outlast a jammer become a new group in the next step.
            self._groups.remove(group)
            events = self._assembler.update_event(event, decision_sample)
            return events + self._assembler.close_event(event, decision_sample, estimate)
        ended_keys = [part.key for part in parts if part.has_ended]
        for key in ended_keys[:-MAX_ENDED_PART_COUNT]:
            del group.parts[key]
        if not estimate.jamming and group.step_count <= HOLD_STEPS:
            return []
        update = estimate if has_estimate_changed(estimate, event.estimate) else None
        return self._assembler.update_event(event, decision_sample, update)


def _merge_parts(parts: Sequence[Part], previous: EventEstimate | None) -> EventEstimate:
    """Return the description of the widest part, with the band, level and harm of them all.

    The severity never falls below that of `previous`, so a level near a limit causes no updates.
    """
    measured = [part for part in parts if part.estimate.jnr_db is not None]
    if not measured:
        return parts[0].estimate
    widths_hz = [high_hz - low_hz for low_hz, high_hz in (part.band_hz for part in measured)]
    estimates = [part.estimate for part in measured]
    powers = (10 ** ((each.jnr_db or 0) / 10) for each in estimates)
    ratio = sum(power * hz for power, hz in zip(powers, widths_hz, strict=True)) / sum(widths_hz)
    low_hz = min(part.band_hz[0] for part in measured)
    high_hz = max(part.band_hz[1] for part in measured)
    severities = [each.severity for each in (*estimates, previous) if each is not None]
    severity = max(severities, key=get_args(Severity).index)
    channels = {each.low_hz: each for estimate in estimates for each in estimate.affected or ()}
    if not channels and severity != "none":
        loss_db = round(10 * math.log10(1 + ratio), 1)
        channels = {low_hz: AffectedChannel(low_hz, high_hz, loss_db, 1.0)}
    worst = sorted(channels.values(), key=lambda each: -each.sinr_loss_db)[:MAX_CHANNEL_COUNT]
    return replace(
        estimates[widths_hz.index(max(widths_hz))],
        jnr_db=round(10 * math.log10(ratio), 1),
        low_hz=low_hz,
        high_hz=high_hz,
        severity=severity,
        affected=tuple(sorted(worst, key=lambda each: each.low_hz)),
    )
