"""Conversion from a pipeline's sample indexes, which skip the other bands, to the stream's."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

# Number of visits above which the older half is discarded.
MAX_VISIT_COUNT = 2048


class VisitIndex:
    """The start of each visit to a band, in the pipeline's samples and in the stream's."""

    def __init__(self, start_sample: int) -> None:
        self._pipeline_starts, self._stream_starts = [start_sample], [start_sample]

    @property
    def latest_start(self) -> int:
        """The stream's index at which the latest visit began."""
        return self._stream_starts[-1]

    @property
    def latest_offset(self) -> int:
        """What to add to a pipeline's index in the latest visit, to get the stream's."""
        return self._stream_starts[-1] - self._pipeline_starts[-1]

    def add_visit(self, pipeline_index: int, stream_index: int, pinned: Iterable[int] = ()) -> None:
        """Begin a visit. The pipeline indexes in `pinned` stay exact, however old they are."""
        starts = self._pipeline_starts
        if len(starts) >= MAX_VISIT_COUNT:
            rows = {0, *range(len(starts) - MAX_VISIT_COUNT // 2, len(starts))}
            for index in pinned:
                row = bisect_left(starts, index)
                rows.update(range(max(row - 1, 0), min(row + 1, len(starts))))
            self._pipeline_starts = [starts[row] for row in sorted(rows)]
            self._stream_starts = [self._stream_starts[row] for row in sorted(rows)]
        self._pipeline_starts.append(pipeline_index)
        self._stream_starts.append(stream_index)

    def convert_start(self, index: int, frame_length: int = 1) -> int:
        """Convert a start. A frame that spans two visits is in the later."""
        row = bisect_right(self._pipeline_starts, index + frame_length - 1) - 1
        return self._stream_starts[row] + max(index - self._pipeline_starts[row], 0)

    def convert_stop(self, index: int, frame_length: int = 0) -> int:
        """Convert an exclusive end. A frame that spans two visits is in the earlier."""
        row = max(bisect_left(self._pipeline_starts, index - frame_length) - 1, 0)
        if row + 1 < len(self._pipeline_starts):
            index = min(index, self._pipeline_starts[row + 1])
        return self._stream_starts[row] + index - self._pipeline_starts[row]
