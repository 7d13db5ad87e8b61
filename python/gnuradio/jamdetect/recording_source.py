"""Block that replays a recording."""

import queue
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from gnuradio.jamdetect._runtime.block import SOURCE_POLL_SECONDS
from gnuradio.jamdetect._runtime.source_block import SamplesOrTags, SourceBlock
from gnuradio.jamdetect._runtime.stream_tags import (
    FREQUENCY_TAG,
    GAP_TAG,
    RETUNE_TAG,
    TRUNCATION_TAG,
)
from jamdetect.errors import InputError
from jamdetect.recordings import Gap, Recording, Retune, open_recording

SCENE_PREFIX = "scene:"


class recording_source(SourceBlock):
    """Replay any input that `jamdetect detect` reads, with its gaps and retunes as tags.

    `path` may also be one path for each antenna, a complex array or an open `Recording`. `format`,
    `sample_rate`, `antennas` and `frequency` are needed only if the file's metadata lacks them.
    `scene:NAME` replays the recording that `jamdetect simulate NAME` would write.
    """

    def __init__(
        self,
        path: Any = "",
        antennas: int | None = None,
        sample_rate: float | None = None,
        format: str | None = None,
        frequency: float | None = None,
        repeat: bool = False,
        real_time: bool = False,
    ) -> None:
        if isinstance(path, str) and not path:
            raise InputError("path is empty: specify the recording to replay")
        if isinstance(path, str) and path.startswith(SCENE_PREFIX):
            from jamdetect.simulate import as_recording, preset

            path = as_recording(preset(path.removeprefix(SCENE_PREFIX)))
        self.recording = recording = (
            path
            if isinstance(path, Recording)
            else open_recording(
                path, format or None, sample_rate or None, antennas, frequency or None
            )
        )
        channel_count = recording.metadata.get("global", {}).get("core:num_channels", antennas)
        if antennas not in (None, channel_count):
            raise InputError(
                f"{recording.name} has {channel_count} channels: "
                f"antennas must be {channel_count}, got {antennas}"
            )
        if repeat and not recording.samples:
            raise InputError(f"{recording.name} can be read only once, so repeat must be False")
        self._repeat = repeat
        total_samples = None if repeat else recording.samples
        super().__init__("recording_source", recording.receiver, total_samples, real_time)
        for note in recording.notes if recording is not path else ():
            self.print_warning(note)

    def iter_samples_and_tags(self) -> Iterator[SamplesOrTags]:
        if self.recording.samples is None:
            return _read_ahead(self.recording.chunks())
        return self._iterate_recording()

    def _iterate_recording(self) -> Iterator[SamplesOrTags]:
        if self.recording.truncation is not None:
            yield {TRUNCATION_TAG: self.recording.truncation.lost_samples}
        while True:
            has_retuned = False
            for item in self.recording.iter_chunks_and_breaks():
                if isinstance(item, Gap):
                    yield {GAP_TAG: item.lost_samples}
                elif isinstance(item, Retune):
                    has_retuned = True
                    yield {RETUNE_TAG: item.frequency_hz, FREQUENCY_TAG: item.frequency_hz}
                else:
                    yield item
            if not self._repeat:
                return
            yield {GAP_TAG: None}
            if has_retuned and (initial_frequency_hz := self.receiver.frequency_hz) is not None:
                yield {RETUNE_TAG: initial_frequency_hz, FREQUENCY_TAG: initial_frequency_hz}


def _read_ahead(chunks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield a pipe's chunks, or an empty array on timeout. A thread does the blocking reads."""
    chunk_queue: queue.Queue[np.ndarray | Exception | None] = queue.Queue(2)

    def read_chunks() -> None:
        try:
            for chunk in chunks:
                chunk_queue.put(chunk.copy())
            chunk_queue.put(None)
        except Exception as error:
            chunk_queue.put(error)

    threading.Thread(target=read_chunks, name="pipe", daemon=True).start()
    while True:
        try:
            item = chunk_queue.get(timeout=SOURCE_POLL_SECONDS)
        except queue.Empty:
            item = np.empty(0)
        if item is None:
            return
        if isinstance(item, Exception):
            raise item
        yield item
