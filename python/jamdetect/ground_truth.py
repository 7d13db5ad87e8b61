"""Ground-truth episodes, and their conversion to and from SigMF annotations."""

from collections.abc import Collection
from dataclasses import dataclass

import msgspec
import numpy as np

from jamdetect.errors import InputError
from jamdetect.recordings import Annotation, Recording
from jamdetect.recordings.annotate import GENERATOR

# Case-insensitive labels that mark a user's annotation as jamming.
JAMMING_LABELS = ("jammer", "jamming")
# An annotation with this field is ground truth, regardless of its label.
KIND_FIELD = "jamdetect:truth"


@dataclass(frozen=True)
class Episode:
    """One source's active interval, [start_sample, stop_sample).

    `jamming` is false for a burst of a legitimate emitter that is absent from training. `jnr_db` is
    per antenna, over the whole band, while the source transmits; for a varying level it is the
    maximum, reached at `peak_sample`. `low_hz` and `high_hz` are offsets from the center frequency.

    `variant` names a simulated jammer whose name is not its kind, such as `fm-noise`.
    `period_seconds` is the period of a sweep or of pulses, or the dwell time of a hop.
    `sweep_rate_hz_per_second` is the slope of a sweep's rising part.
    """

    start_sample: int
    stop_sample: int
    kind: str
    jnr_db: float | None = None
    jamming: bool = True
    low_hz: float | None = None
    high_hz: float | None = None
    bearing_deg: float | None = None
    peak_sample: int | None = None
    variant: str | None = None
    period_seconds: float | None = None
    sweep_rate_hz_per_second: float | None = None
    duty_cycle: float | None = None

    @property
    def name(self) -> str:
        return self.variant or self.kind


class _GroundTruthFields(
    msgspec.Struct, rename=lambda name: f"jamdetect:{name}", omit_defaults=True
):
    """The `jamdetect:` fields of an annotation. `truth` is the episode's kind."""

    truth: str = "jammer"
    jamming: bool = True
    jnr_db: float | None = None
    bearing_deg: float | None = None
    peak_sample: int | None = None
    variant: str | None = None
    period_seconds: float | None = None
    sweep_rate_hz_per_second: float | None = None
    duty_cycle: float | None = None


# The fields that have the same name in `Episode`.
_SHARED_FIELDS = _GroundTruthFields.__struct_fields__[1:]


def make_annotation(episode: Episode) -> Annotation:
    """Return the annotation that `read_episodes` reads back as `episode`."""
    truth = _GroundTruthFields(episode.kind, *(getattr(episode, name) for name in _SHARED_FIELDS))
    label = f"{episode.name} jammer" if episode.jamming else f"new {episode.kind}"
    if episode.jnr_db is not None:
        label += f" {episode.jnr_db:+g} dB"
    return Annotation(
        episode.start_sample,
        episode.stop_sample - episode.start_sample,
        label,
        episode.low_hz,
        episode.high_hz,
        {KIND_FIELD: episode.kind, **msgspec.to_builtins(truth, enc_hook=np.generic.item)},
    )


def read_episodes(recording: Recording, labels: Collection[str] = JAMMING_LABELS) -> list[Episode]:
    """Return the episodes that `simulate` or `inject` wrote, and those annotated with `labels`.

    Annotations written by `detect --annotate` are excluded.
    """
    normalized_labels = {label.strip().casefold() for label in labels}
    episodes = []
    for annotation in recording.annotations:
        fields, start_sample = annotation.fields, annotation.start_sample
        if fields.get("core:generator") == GENERATOR:
            continue
        if (
            KIND_FIELD not in fields
            and annotation.label.strip().casefold() not in normalized_labels
        ):
            continue
        try:
            truth = msgspec.convert(fields, _GroundTruthFields, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(
                f"{recording.name}: the annotation at sample {start_sample} "
                f"is not valid ground truth: {error}"
            ) from error
        episodes.append(
            Episode(
                start_sample,
                start_sample + annotation.sample_count,
                truth.truth,
                low_hz=annotation.low_hz,
                high_hz=annotation.high_hz,
                **{name: getattr(truth, name) for name in _SHARED_FIELDS},
            )
        )
    return sorted(episodes, key=lambda episode: episode.start_sample)
