"""A monitor that also outputs its samples, with the jammers projected out."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from jamdetect.decision.alarm import ALARM_PARAMETERS
from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.errors import InputError
from jamdetect.events import Event
from jamdetect.measurement.frames import Samples, compute_default_frame_length, count_samples
from jamdetect.measurement.measurer import MAX_MODEL_ANTENNAS
from jamdetect.monitor import Monitor
from jamdetect.nulling.filters import FILTER_HALF_LENGTH, NullingFilter
from jamdetect.nulling.policy import should_cancel
from jamdetect.nulling.spans import DECISION_TIMEOUT_FRAMES, JammedSpans
from jamdetect.nulling.tracker import InterferenceSubspaceTracker
from jamdetect.profile import Profile
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings

# Frames per filter update. Each filter is estimated from the following block too. Shorter blocks
# would reduce the latency, and need more than one core at high rates.
BLOCK_FRAMES = 8
# Lookahead where further blocks are queued anyway. It is shorter than the pause between two
# events, so it never includes the next jammer.
MAX_LOOKAHEAD_BLOCKS = ALARM_PARAMETERS.hang_frames // BLOCK_FRAMES


def compute_max_hold_seconds(receiver: Receiver) -> float:
    """Return the longest delay of a sample while an alarm is being characterized."""
    frame_count = DECISION_TIMEOUT_FRAMES + 4 * BLOCK_FRAMES
    return frame_count * compute_default_frame_length(receiver) / receiver.rate_hz


@dataclass(frozen=True)
class FilteredSpan:
    """The samples from `start` up to `stop` went through `filter`."""

    start: int
    stop: int
    filter: NullingFilter


@dataclass
class _Block:
    """`samples` is a view of `padded`, which has room for the filter's half length on each side."""

    start: int
    padded: np.ndarray
    samples: np.ndarray
    jammed_mask: np.ndarray | None = None

    @property
    def stop(self) -> int:
        return self.start + self.samples.shape[1]


class Canceller(Monitor):
    """A monitor that also returns its samples, through `take`, with jammers projected out.

    Every other sample is returned bit for bit. The output does not depend on how the input is
    chunked. `on_span` receives each filter, and the range to which it was applied.
    """

    # An event that stayed open on another band would have this band's alarms canceled.
    event_timeout_seconds = 0.0

    def __init__(
        self,
        receiver: Receiver,
        settings: Settings | None = None,
        profile: Profile | None = None,
        on_trace: Callable[[ScoreBatch], None] | None = None,
        total_samples: int | None = None,
        on_span: Callable[[FilteredSpan], None] = lambda span: None,
    ) -> None:
        if not 2 <= receiver.antennas <= MAX_MODEL_ANTENNAS:
            raise InputError(
                f"cancelling takes 2 to {MAX_MODEL_ANTENNAS} coherent channels, "
                f"not {receiver.antennas}"
            )
        spans = self._spans = JammedSpans()

        # It does not capture `self`, which would make a reference cycle.
        def add_scores(batch: ScoreBatch) -> None:
            spans.add_scores(batch)
            if on_trace is not None:
                on_trace(batch)

        super().__init__(
            receiver, settings, profile, on_trace=add_scores, total_samples=total_samples
        )
        self._on_span = on_span
        self._mask_frame_length = compute_default_frame_length(receiver)
        self._input_block = self._make_block(0)
        self._input_count = 0
        self._blocks: deque[_Block] = deque()
        self._output: list[np.ndarray] = []
        self._previous_tail = np.zeros((receiver.antennas, FILTER_HALF_LENGTH), np.complex64)
        self._previous_mask = np.zeros(BLOCK_FRAMES, bool)
        self._tracker: InterferenceSubspaceTracker | None = None
        self._unjammed_frame_count = 0
        self._unjammed_samples = self._previous_tail

    def feed(self, samples: Samples) -> list[Event]:
        events: list[Event] = []
        offset, size = 0, count_samples(samples, self.receiver.antennas)
        while offset < size:
            block, start = self._input_block.samples, self._input_count
            count = min(size - offset, block.shape[1] - start)
            for row, channel in zip(block, samples, strict=True):
                row[start : start + count] = channel[offset : offset + count]
            offset, self._input_count = offset + count, start + count
            if self._input_count == block.shape[1]:
                events += self._close_block()
                self._release_blocks(self._spans.decided_stop)
        return events

    def report_gap(self, lost_samples: int | None = None) -> list[Event]:
        return self._score_input() + self._track_events(super().report_gap(lost_samples))

    def retune(self, receiver: Receiver) -> list[Event]:
        return self._flush_and_reset() + self._track_events(super().retune(receiver))

    def retrain(self) -> list[Event]:
        return self._flush_and_reset() + self._track_events(super().retrain())

    def load_profile(self, profile: Profile) -> list[Event]:
        profile.check_compatibility(self.receiver, self.settings.detector)
        return self._flush_and_reset() + self._track_events(super().load_profile(profile))

    def flush(self) -> list[Event]:
        """Release all samples now. An alarm that is not characterized yet counts as jamming."""
        events = self._close_block()
        self._spans.accept_pending()
        self._release_blocks(None)
        return events

    def finish(self) -> list[Event]:
        events = self._close_block() + self._track_events(super().finish())
        self._release_blocks(None)
        return events

    def take(self) -> list[np.ndarray]:
        """Return the released samples, as consecutive arrays (channels, time)."""
        output, self._output = self._output, []
        return output

    def _flush_and_reset(self) -> list[Event]:
        """Release the samples so far, because the channels or the model are about to change."""
        events, self._tracker = self.flush(), None
        return events

    def _track_events(self, events: list[Event]) -> list[Event]:
        model = self.get_model_view().emitter_model
        self._spans.add_events(events, lambda estimate: should_cancel(estimate, model))
        if self.settings.strict:
            self._spans.accept_pending()
        self._spans.expire_pending()
        return events

    def _make_block(self, start: int) -> _Block:
        shape = (
            self.receiver.antennas,
            BLOCK_FRAMES * self._mask_frame_length + 2 * FILTER_HALF_LENGTH,
        )
        padded = np.empty(shape, np.complex64)
        return _Block(start, padded, padded[:, FILTER_HALF_LENGTH:-FILTER_HALF_LENGTH])

    def _score_input(self) -> list[Event]:
        """Feed the monitor the part of the input block that it has not received."""
        block = self._input_block
        new_samples = block.samples[:, self.sample_count - block.start : self._input_count]
        return self._track_events(super().feed(new_samples))

    def _close_block(self) -> list[Event]:
        if not self._input_count:
            return []
        events, block = self._score_input(), self._input_block
        block.samples = block.samples[:, : self._input_count]
        self._blocks.append(block)
        self._input_block, self._input_count = self._make_block(block.stop), 0
        return events

    def _release_blocks(self, decided_stop: int | None) -> None:
        """Output each block whose successor ends by `decided_stop`; with None, every block."""
        blocks = self._blocks
        while blocks and (
            decided_stop is None or (len(blocks) > 1 and blocks[1].stop <= decided_stop)
        ):
            block, next_block = blocks.popleft(), blocks[0] if blocks else None
            mask = self._analyze_block(block)
            next_mask = np.zeros(1, bool) if next_block is None else self._analyze_block(next_block)
            for later_block in islice(blocks, MAX_LOOKAHEAD_BLOCKS if mask.any() else 0):
                if decided_stop is None or later_block.stop <= decided_stop:
                    self._analyze_block(later_block)
            if next_block is None and block.stop > self._spans.scored_stop:
                # An incomplete last frame has no score, and is treated like its predecessor.
                mask[-1] = np.append(self._previous_mask, mask)[-2]
            filter_mask = _bridge_pauses(self._previous_mask, mask, next_mask)
            self._output.append(self._filter_block(block, filter_mask, next_block))
            tail = np.hstack([self._previous_tail, block.samples[:, -FILTER_HALF_LENGTH:]])[
                :, -FILTER_HALF_LENGTH:
            ]
            self._previous_tail, self._previous_mask = tail, mask

    def _analyze_block(self, block: _Block) -> np.ndarray:
        """Return the mask of a block's jammed frames. The first call updates the tracker."""
        if block.jammed_mask is not None:
            return block.jammed_mask
        length, view = self._mask_frame_length, self.get_model_view()
        mask = block.jammed_mask = self._spans.pop_jammed_mask(block.start, block.stop, length)
        # The model describes time-aligned channels, and the output must not shift samples.
        mask &= view.is_applicable
        self._unjammed_frame_count = 0 if mask.any() else self._unjammed_frame_count + len(mask)
        if self._unjammed_frame_count >= ALARM_PARAMETERS.hang_frames:
            self._tracker, self._unjammed_samples = None, block.samples
        count = block.samples.shape[1] // length
        if mask[:count].any():
            frames = block.samples[:, : count * length].reshape(-1, count, length).swapaxes(0, 1)
            if self._tracker is None:
                dc_offsets = np.nan_to_num(self._unjammed_samples).mean(1)
                self._tracker = InterferenceSubspaceTracker(view.emitter_model, dc_offsets)
            self._tracker.add_frames(frames if mask.all() else frames[mask[:count]], view.gains)
        return mask

    def _filter_block(
        self, block: _Block, mask: np.ndarray, next_block: _Block | None
    ) -> np.ndarray:
        null_filter = self._tracker.get_filter() if self._tracker and mask.any() else None
        if null_filter is None:
            return block.samples
        indices, size, length = (
            np.flatnonzero(mask),
            block.samples.shape[1],
            self._mask_frame_length,
        )
        start, stop = int(indices[0]) * length, min(int(indices[-1] + 1) * length, size)
        padded = block.padded[:, : size + 2 * FILTER_HALF_LENGTH]
        padded[:, :FILTER_HALF_LENGTH], padded[:, -FILTER_HALF_LENGTH:] = self._previous_tail, 0
        if next_block is not None:
            head = next_block.samples[:, :FILTER_HALF_LENGTH]
            padded[:, -FILTER_HALF_LENGTH:][:, : head.shape[1]] = head
        filtered = null_filter.filter_samples(padded[:, start : stop + 2 * FILTER_HALF_LENGTH])
        # A non-finite sample would spread over its whole FFT segment.
        if (
            not np.isfinite(filtered[:, ::FILTER_HALF_LENGTH]).all()
            or not np.isfinite(filtered[:, -1]).all()
        ):
            filtered = np.where(np.isfinite(filtered), filtered, block.samples[:, start:stop])
        self._on_span(FilteredSpan(block.start + start, block.start + stop, null_filter))
        if stop - start == size:
            return filtered
        return np.hstack([block.samples[:, :start], filtered, block.samples[:, stop:]])


def _bridge_pauses(
    previous_mask: np.ndarray, mask: np.ndarray, next_mask: np.ndarray
) -> np.ndarray:
    """Return `mask` with short pauses filled in, so that a link's channel stays constant."""
    has_started = np.logical_or.accumulate(mask) | previous_mask.any()
    continues = np.logical_or.accumulate(mask[::-1])[::-1] | next_mask.any()
    return has_started & continues & (mask.any() or (previous_mask[-1] and next_mask[0]))
