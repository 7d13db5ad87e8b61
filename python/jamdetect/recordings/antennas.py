"""One recording from one file for each antenna."""

from collections.abc import Sequence
from dataclasses import replace

from jamdetect.errors import InputError
from jamdetect.recordings.recording import Gap, Recording
from jamdetect.recordings.sources import StackedSource
from jamdetect.recordings.spatial import merge_array_metadata
from jamdetect.units import format_hz


def stack_recordings(name: str, parts: Sequence[Recording], positions: object = None) -> Recording:
    """Return the channels of `parts`, in order. They must have been recorded together.

    `positions` is the `spatial:element_geometry` of their collection.
    """
    first = parts[0]
    for part in parts[1:]:
        first_receiver, part_receiver = first.receiver, part.receiver
        if part_receiver.rate_hz != first_receiver.rate_hz:
            raise InputError(
                f"{part.name} has {format_hz(part_receiver.rate_hz, 'S/s')} and {first.name} "
                f"{format_hz(first_receiver.rate_hz, 'S/s')}: all antennas must have the same rate"
            )
        if part_receiver.frequency_hz != first_receiver.frequency_hz or part.breaks != first.breaks:
            raise InputError(
                f"{part.name} and {first.name} differ in frequency or captures: "
                "they are not antennas of one array"
            )
    source = StackedSource([part.source for part in parts])
    notes = [f"{part.name}: {note}" for part in parts for note in part.notes]
    if any(part.samples != source.sample_count for part in parts):
        notes.append(
            f"the files differ in length: the first {source.sample_count:,} samples are read"
        )
    lost_counts = [_count_unread_samples(part, source.sample_count or 0) for part in parts]
    lost_count = None if None in lost_counts else max(filter(None, lost_counts), default=0)
    return replace(
        first,
        name=name,
        receiver=replace(first.receiver, antennas=source.channel_count),
        source=source,
        breaks=tuple(item for item in first.breaks if item.sample < (source.sample_count or 0)),
        metadata=merge_array_metadata(parts, positions),
        notes=notes,
        truncation=None if lost_count == 0 else Gap(source.sample_count or 0, lost_count),
    )


def _count_unread_samples(part: Recording, read_count: int) -> int | None:
    """Return how many of the samples that `part` should have are not read, or None if unknown."""
    lost_count = 0 if part.truncation is None else part.truncation.lost_samples
    return None if lost_count is None else (part.samples or 0) + lost_count - read_count
