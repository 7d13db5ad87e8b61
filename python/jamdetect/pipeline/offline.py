"""Learning a profile from clean recordings."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from jamdetect.characterization.source_identifier import SOURCES_PREFIX
from jamdetect.errors import InputError
from jamdetect.events import Health
from jamdetect.health.validator import FrameValidator
from jamdetect.measurement.frames import Samples
from jamdetect.measurement.measurer import FrameMeasurer
from jamdetect.profile import Profile, describe_tuning_mismatch, merge_profiles
from jamdetect.receiver import Receiver
from jamdetect.recordings import Recording, Retune
from jamdetect.settings import Settings
from jamdetect.training.jammer_filter import ScreeningResult
from jamdetect.training.reference import ReferenceModel
from jamdetect.training.trainer import Trainer, make_jammer_warning
from jamdetect.training.training_set import MIN_TRAINING_FRAMES


def learn_from_recordings(
    recordings: Sequence[Recording],
    settings: Settings,
    base: Profile | None = None,
    on_samples: Callable[[int], object] = lambda count: None,
) -> tuple[Profile, list[Health]]:
    """Return a profile of recordings from one receiver, and a warning for each distinct problem."""
    if not recordings:
        raise InputError("no recording to learn from")
    tuned = (each for each in recordings if each.receiver.frequency_hz is not None)
    first = next(tuned, recordings[0])
    for recording in recordings:
        if any(isinstance(each, Retune) for each in recording.breaks):
            raise InputError(f"{recording.name} changes frequency: a profile is of one frequency")
        if difference := describe_tuning_mismatch(first.receiver, recording.receiver):
            raise InputError(f"{recording.name} does not go with {first.name}, made {difference}")

    def iter_chunks(recording: Recording, start: int, stop: int | None) -> Iterator[np.ndarray]:
        for chunk in recording.chunks(start, stop):
            yield chunk
            on_samples(chunk.shape[1])

    streams = []
    for recording in recordings:
        gaps = [gap.sample for gap in recording.breaks]
        ranges = zip([0, *gaps], [*gaps, None], strict=True)
        streams += [iter_chunks(recording, start, stop) for start, stop in ranges]
    sample_counts = [recording.samples for recording in recordings]
    total_samples = None if None in sample_counts else sum(filter(None, sample_counts))
    profile, events = learn_profile(first.receiver, streams, settings, base, total_samples)
    distinct = {(event.problem, event.channel): event for event in events if not event.over}
    return profile, list(distinct.values())


def learn_profile(
    receiver: Receiver,
    streams: Iterable[Iterable[Samples]],
    settings: Settings,
    base: Profile | None = None,
    total_samples: int | None = None,
) -> tuple[Profile, list[Health]]:
    """Return the profile of clean input, and the health events in it.

    Args:
        receiver: The origin of the samples.
        streams: The chunks of each contiguous recording.
        settings: Select the detector.
        base: A profile whose training set is included. Its other bands are kept.
        total_samples: The total length, so that very short input gets shorter frames.
    """
    model = (
        ReferenceModel(receiver, settings)
        if base is None
        else ReferenceModel.load_profile(base, receiver, settings)
    )
    if base is None and total_samples is not None:
        model.shorten_frames(total_samples)
    trainer = Trainer(model, base=None if base is None else model.training_set)
    events = [event for chunks in streams for event in _add_recording(model, trainer, chunks)]
    if trainer.clean_frame_count < MIN_TRAINING_FRAMES:
        cause = events[0].detail if events else "the input is too short"
        raise InputError(
            f"cannot learn from {trainer.clean_frame_count} clean frames of {model.frame_length}"
            f" samples, where {MIN_TRAINING_FRAMES} are needed: {cause}"
        )
    trainer.fit(is_final=True)
    if base is None:
        model.is_trusted = True
        return model.make_profile(), events
    band = base.find_band(receiver) or base
    model.is_trusted = band.is_reference_trusted
    profile = model.make_profile().add_arrays(SOURCES_PREFIX, band.get_arrays(SOURCES_PREFIX))
    return merge_profiles([base, profile]), events


def _add_recording(
    model: ReferenceModel, trainer: Trainer, chunks: Iterable[Samples]
) -> list[Health]:
    """Train on one contiguous recording, and return its health events."""
    measurer = FrameMeasurer(model.receiver.antennas, model.frame_length)
    validator = FrameValidator(model.frame_length)
    events: list[Health] = []
    results: list[ScreeningResult] = []
    for frames in (batch for chunk in chunks for batch in measurer.iter_frames(chunk)):
        validation = validator.validate_frames(frames)
        events += [event for _, event in validation.events]
        valid_set = model.extract_training_set(frames.select_frames(validation.valid_mask))
        report = trainer.add_frames(frames, validation.valid_mask, valid_set)
        results += [result for result in report.results if result.jammer]
        if trainer.is_fit_due:
            trainer.fit()
    results += trainer.screen_pending_frames()
    trainer.start_recording()
    warnings = [
        make_jammer_warning(result.jammer.kind, result.first_index * model.frame_length)
        for result in results
        if result.jammer
    ]
    return warnings[:1] + events
