"""Omission of the captures with `spatial:calibration`, whose samples are not from the air."""

from collections.abc import Iterable, Mapping
from typing import Any

from jamdetect.recordings.sigmf_meta import Document
from jamdetect.recordings.sources import Span

START_KEY, COUNT_KEY = "core:sample_start", "core:sample_count"
# The time to shift the annotations grows with the product of the two counts.
MAX_CALIBRATION_CAPTURE_COUNT = 1000


def omit_calibration_captures(
    metadata: Mapping[str, Any], document: Document, spans: list[Span], stride_bytes: int
) -> tuple[dict[str, Any], list[Span]]:
    """Return the metadata and the samples of the other captures, with a gap for each omission.

    `document` is the parsed `metadata`, `spans` holds all samples, and `stride_bytes` is the size
    of one sample of all channels. Annotations that start in an omitted capture are omitted too.
    """
    # `document.captures` is sorted, and each entry's own start may be a quoted number.
    entries = sorted(metadata["captures"], key=lambda entry: float(entry.get(START_KEY, 0)))
    origin = document.origin
    end_index = origin + sum(span.size for span in spans) // stride_bytes
    starts = [origin, *(capture.sample_start for capture in document.captures[1:])]
    stops = [*starts[1:], max(end_index, starts[-1])]
    captures, kept_spans, omitted_ranges = [], [], []
    lost_count = 0
    for entry, capture, start, stop in zip(entries, document.captures, starts, stops, strict=True):
        if capture.global_index is not None:
            lost_count = capture.global_index - capture.sample_start
        if capture.calibration is not None:
            omitted_ranges.append(range(start, stop))
            continue
        fields = {key: value for key, value in entry.items() if key != "core:header_bytes"}
        fields[START_KEY] = start - sum(map(len, omitted_ranges))
        fields["core:global_index"] = max(0, start + lost_count)
        if (frequency_hz := document.get_frequency_at(start - origin)) is not None:
            fields["core:frequency"] = frequency_hz
        captures.append(fields)
        kept_spans += _slice_spans(
            spans, (start - origin) * stride_bytes, (stop - origin) * stride_bytes
        )

    def shift_index(index: int) -> int:
        return index - sum(min(len(each), max(0, index - each.start)) for each in omitted_ranges)

    annotations = []
    for entry, parsed in zip(metadata.get("annotations", ()), document.annotations, strict=True):
        if not any(parsed.sample_start in each for each in omitted_ranges):
            fields = {**entry, START_KEY: shift_index(parsed.sample_start)}
            if parsed.sample_count is not None:
                stop_index = shift_index(parsed.sample_start + parsed.sample_count)
                fields[COUNT_KEY] = stop_index - fields[START_KEY]
            annotations.append(fields)
    return {**metadata, "captures": captures, "annotations": annotations}, kept_spans


def _slice_spans(spans: Iterable[Span], start_byte: int, stop_byte: int) -> list[Span]:
    """Return the bytes [start_byte, stop_byte) of the concatenation of `spans`."""
    parts, span_start = [], 0
    for span in spans:
        first_byte = max(start_byte - span_start, 0)
        parts.append(span.slice_bytes(first_byte, stop_byte - span_start - first_byte))
        span_start += span.size
    return [part for part in parts if part.size] or parts[:1]
