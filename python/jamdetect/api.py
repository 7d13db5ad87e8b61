"""Replaying a recording through a monitor, from Python."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.errors import InputError, prefix_errors
from jamdetect.events import End, Event, Health, Summary, Verdict
from jamdetect.monitor import Monitor
from jamdetect.pipeline.offline import learn_from_recordings
from jamdetect.pipeline.survey import find_survey_events, learn_from_surveys
from jamdetect.profile import Profile, load_profile
from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap, Recording, Retune
from jamdetect.recordings.inputs import open_input
from jamdetect.recordings.opening import PathLike
from jamdetect.recordings.overrides import Overrides
from jamdetect.recordings.spatial import apply_array_metadata
from jamdetect.recordings.survey import Survey
from jamdetect.settings import Settings, make_settings
from jamdetect.text import format_event_line, format_summary_lines

Input = PathLike | Sequence[PathLike] | np.ndarray | Recording | Survey

# Chunk size in samples over all channels. More amortizes Python's overhead; less fits the cache.
REPLAY_CHUNK_VALUES = 1 << 20


@dataclass(frozen=True)
class Result:
    """What was found in one recording. `events` holds them all in order, the summary last."""

    name: str
    receiver: Receiver
    events: tuple[Event, ...]
    notes: tuple[str, ...]

    @property
    def summary(self) -> Summary:
        summary = self.events[-1]
        assert isinstance(summary, Summary)
        return summary

    @property
    def verdict(self) -> Verdict:
        return self.summary.verdict

    @property
    def ends(self) -> list[End]:
        """The final description of each event, jamming or not."""
        return [event for event in self.events if isinstance(event, End)]

    @property
    def jamming(self) -> list[End]:
        return [event for event in self.ends if event.jamming]

    @property
    def health(self) -> list[Health]:
        return [event for event in self.events if isinstance(event, Health)]

    def __str__(self) -> str:
        rate_hz = self.receiver.rate_hz
        lines = [format_event_line(e, rate_hz) for e in self.events if isinstance(e, End | Health)]
        return "\n".join(
            [self.name, *self.notes, *lines, *format_summary_lines(self.summary, rate_hz)]
        )


def detect(
    source: Input,
    *,
    profile: Profile | PathLike | None = None,
    format: str | None = None,
    rate_hz: float | None = None,
    channels: int | None = None,
    frequency_hz: float | None = None,
    intermediate_frequency_hz: float | None = None,
    **settings: Any,
) -> Result:
    """Find jamming in a file, one file for each antenna, a complex array, or a power survey.

    The arguments from `format` to `intermediate_frequency_hz` are those of `open_recording`, and
    `settings` are the fields of `Settings`. Bad input raises `jamdetect.errors.InputError`.

    Two seconds of noise, with a tone for a tenth of a second:

    >>> noise = np.random.default_rng(1).normal(0, 0.01, (2, 500_000))
    >>> samples = noise[0] + 1j * noise[1]
    >>> detect(samples, rate_hz=250e3, train_seconds=1).verdict
    'clean'
    >>> samples[375_000:400_000] += 0.05 * np.exp(2j * np.pi * 0.1 * np.arange(25_000))
    >>> result = detect(samples, rate_hz=250e3, train_seconds=1)
    >>> result.verdict
    'jammed'
    >>> [(event.kind, round(event.start_sample / 250e3, 2)) for event in result.jamming]
    [('tone', 1.5)]
    """
    if isinstance(profile, str | os.PathLike):
        profile = load_profile(os.fspath(profile))
    recording = _open_source(
        source, format, rate_hz, channels, frequency_hz, intermediate_frequency_hz
    )
    detection_settings = make_settings(profile.detector if profile else None, **settings)
    events = tuple(find_events(recording, detection_settings, profile))
    return Result(recording.name, recording.receiver, events, tuple(recording.notes))


def learn(
    *sources: Input,
    update: Profile | None = None,
    format: str | None = None,
    rate_hz: float | None = None,
    channels: int | None = None,
    frequency_hz: float | None = None,
    intermediate_frequency_hz: float | None = None,
    **settings: Any,
) -> Profile:
    """Return the profile of clean recordings, merged with the profile `update` if one is given.

    The other arguments are those of `detect`. Problems in the recordings are `UserWarning`s.

    >>> noise = np.random.default_rng(2).normal(0, 0.01, (2, 2, 250_000))
    >>> monday, tuesday = noise[0] + 1j * noise[1]
    >>> detect(tuesday, rate_hz=250e3, profile=learn(monday, rate_hz=250e3)).verdict
    'clean'
    """
    recordings = [
        _open_source(source, format, rate_hz, channels, frequency_hz, intermediate_frequency_hz)
        for source in sources
    ]
    training_settings = make_settings(update.detector if update else None, **settings)
    profile, problems = learn_from_inputs(recordings, training_settings, update)
    for problem in problems:
        warnings.warn(problem.detail, stacklevel=2)
    return profile


def _open_source(source: Input, *values: Any) -> Recording | Survey:
    if isinstance(source, Recording | Survey):
        return source
    return open_input(source, **vars(Overrides(*values)))


def learn_from_inputs(
    inputs: Sequence[Recording | Survey],
    settings: Settings,
    base: Profile | None = None,
    on_samples: Callable[[int], object] = lambda count: None,
) -> tuple[Profile, list[Health]]:
    """Return the profile of recordings or of power surveys, and a warning for each problem."""
    recordings = [each for each in inputs if isinstance(each, Recording)]
    surveys = [each for each in inputs if isinstance(each, Survey)]
    if not surveys:
        if base is not None:
            base.require_iq()
        return learn_from_recordings(recordings, settings, base, on_samples)
    if recordings:
        raise InputError(
            f"{surveys[0].name} is a power survey and {recordings[0].name} is IQ: "
            "a profile is of one or the other"
        )
    return learn_from_surveys(surveys, settings, base, on_samples), []


def find_events(
    recording: Recording | Survey,
    settings: Settings,
    profile: Profile | None = None,
    on_samples: Callable[[int], object] | None = None,
    on_trace: Callable[[ScoreBatch], None] | None = None,
) -> Iterator[Event]:
    """Yield a recording's events as they are found. An error names the recording."""
    with prefix_errors(recording.name):
        if isinstance(recording, Survey):
            yield from find_survey_events(recording, settings, profile, on_samples, on_trace)
            return
        monitor = Monitor(
            recording.receiver,
            settings=apply_array_metadata(settings, recording),
            profile=profile,
            on_trace=on_trace,
            total_samples=recording.samples,
        )
        yield from replay_recording(recording, monitor, on_samples)


def replay_recording(
    recording: Recording, monitor: Monitor, on_samples: Callable[[int], object] | None = None
) -> Iterator[Event]:
    """Feed a whole recording to a monitor, and yield its events up to the summary.

    `on_samples` receives the length of each processed chunk.
    """
    monitor.truncation = recording.truncation
    # Whole frames reach the kernels without a copy.
    frame_count = max(
        1, REPLAY_CHUNK_VALUES // (recording.receiver.antennas * monitor.frame_length)
    )
    for item in recording.iter_chunks_and_breaks(frame_count * monitor.frame_length):
        if isinstance(item, Gap):
            yield from monitor.report_gap(item.lost_samples)
        elif isinstance(item, Retune):
            yield from monitor.retune(replace(monitor.receiver, frequency_hz=item.frequency_hz))
        else:
            yield from monitor.feed(item)
            if on_samples is not None:
                on_samples(item.shape[1])
    yield from monitor.finish()
