"""The reference of a power survey: a site model for each tile, and the scaling of its input."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from jamdetect.errors import InputError, ProfileError
from jamdetect.profile import SURVEY_DETECTOR, Profile
from jamdetect.receiver import MAX_RATE_HZ, MIN_RATE_HZ, Receiver
from jamdetect.recordings.survey import Survey, Sweep
from jamdetect.site_model.model import PARAMETERS as SITE_PARAMETERS
from jamdetect.site_model.model import SiteModel
from jamdetect.site_model.steps import STEP_FRAMES
from jamdetect.site_model.tiling import Tiling
from jamdetect.units import format_hz, format_seconds


@dataclass(frozen=True)
class SurveyParameters:
    """Tuning constants for the input of a survey's site models."""

    # Faster sweeps are averaged into steps of this length. Longer is more sensitive, and later.
    min_step_seconds: float = 0.25
    # The fewest steps that show a floor and its noise, and the default training.
    min_training_steps: int = 4
    self_training_steps: int = 16
    # Training is buffered in blocks of this many steps. The first one gives the floor.
    block_steps: int = 256
    # Training levels are raised to this quantile of their bin. The deep nulls of a single FFT
    # would otherwise pass for the floor.
    min_training_quantile: float = 0.2
    # Noise reaches the site model's busy limit at this normal deviate: in 1e-5 of all cells.
    noise_deviate: float = 4.3
    # Levels are limited to this distance from the usual one, which keeps float32 finite.
    max_level_db: float = 80.0
    # A profile fits a survey whose sweep rate is within this ratio, so that its noise is similar.
    max_rate_ratio: float = 2.0


PARAMETERS = SurveyParameters()


class Step(NamedTuple):
    """The mean of consecutive sweeps, over the samples [start_sample, stop_sample).

    Attributes:
        powers_db: (pooled bins,) NaN where none of the sweeps has a value.
        gaps: The sweeps that follow a gap.
    """

    start_sample: int
    stop_sample: int
    powers_db: np.ndarray
    gaps: list[Sweep]


def count_step_sweeps(rate_hz: float) -> int:
    return max(round(PARAMETERS.min_step_seconds * rate_hz), 1)


def iter_steps(sweeps: Iterable[Sweep], tiling: Tiling, sweep_count: int) -> Iterator[Step]:
    """Yield the mean of every `sweep_count` sweeps. A shorter remainder is dropped."""
    sweeps = iter(sweeps)
    while len(group := list(islice(sweeps, sweep_count))) == sweep_count:
        powers = np.array([sweep.powers for sweep in group])
        sums = tiling.pool_bins(np.nansum(powers, axis=0))
        counts = tiling.pool_bins(np.isfinite(powers).sum(0))
        powers_db = 10 * np.log10(sums / np.where(counts, counts, np.nan))
        gaps = [sweep for sweep in group if sweep.lost_count != 0]
        yield Step(group[0].sample, group[-1].sample + 1, powers_db, gaps)


def estimate_level_scale(powers_db: np.ndarray) -> float:
    """Return the factor for levels in dB that keeps noise under the site model's busy limit.

    `powers_db` is (steps, bins). The factor is 1 for well-averaged sweeps, and about 0.2 for the
    single FFTs of hackrf_sweep. The sample count in a row means something else in each program.
    """
    differences_db = np.abs(np.diff(powers_db, axis=0))
    differences_db = differences_db[np.isfinite(differences_db)]
    if not differences_db.size or not (median_db := float(np.median(differences_db))):
        return 1.0
    # The mean of N periodograms has a gamma distribution, whose logarithm deviates by about 1 / √N.
    deviation = median_db / (0.6745 * math.sqrt(2)) * math.log(10) / 10
    average_count = max(deviation**-2 + 0.25, 1)
    # Wilson and Hilferty's quantile, over the geometric mean, which is what the floor becomes.
    cube_root = 1 - 1 / (9 * average_count) + PARAMETERS.noise_deviate / (3 * average_count**0.5)
    limit = cube_root**3 * math.exp(0.5 / average_count)
    return min(math.log(SITE_PARAMETERS.busy_ratio) / math.log(limit), 1.0)


@dataclass
class SurveyReference:
    """What is normal in a survey.

    Attributes:
        rate_hz: The sweep rate in training.
        usual_db: (pooled bins,) the median in training, which stands in for a missing value.
        level_scale: The site models see each power to this exponent.
    """

    tiling: Tiling
    rate_hz: float
    usual_db: np.ndarray
    level_scale: float
    models: list[SiteModel]

    @property
    def step_sweep_count(self) -> int:
        return count_step_sweeps(self.rate_hz)

    @classmethod
    def fit(cls, steps: Iterable[Step], tiling: Tiling, rate_hz: float) -> "SurveyReference":
        """Return the reference of clean `steps`."""
        steps = iter(steps)
        powers_db = _read_block(steps)
        step_seconds = count_step_sweeps(rate_hz) / rate_hz
        if len(powers_db) < PARAMETERS.min_training_steps:
            raise InputError(
                f"the training has {format_seconds(len(powers_db) * step_seconds)} of sweeps, "
                f"and needs at least {format_seconds(PARAMETERS.min_training_steps * step_seconds)}"
            )
        if not (indices := np.flatnonzero(np.isfinite(powers_db).any(0))).size:
            raise InputError("the training has no finite power")
        medians_db = np.nanmedian(powers_db[:, indices], axis=0)
        usual_db = np.interp(np.arange(powers_db.shape[1]), indices, medians_db)
        reference = cls(tiling, rate_hz, usual_db, estimate_level_scale(powers_db), [])
        powers_db = np.where(np.isnan(powers_db), usual_db, powers_db)
        powers_db = powers_db.clip(np.quantile(powers_db, PARAMETERS.min_training_quantile, axis=0))
        reference.models = [
            SiteModel.fit(spectra, step_seconds) for spectra in reference.iter_spectra(powers_db)
        ]
        reference.learn_steps(steps)
        return reference

    def learn_steps(self, steps: Iterable[Step]) -> None:
        """Take more clean `steps` as normal."""
        steps = iter(steps)
        while len(powers_db := _read_block(steps)):
            for model, spectra in zip(self.models, self.iter_spectra(powers_db), strict=True):
                model.learn_recording(spectra)

    def iter_spectra(self, powers_db: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each tile's (steps · STEP_FRAMES, bins) for `powers_db` (steps, pooled bins).

        A step has no detail in time, so all of its frames are equal.
        """
        levels_db = np.nan_to_num(powers_db - self.usual_db)
        levels_db = levels_db.clip(-PARAMETERS.max_level_db, PARAMETERS.max_level_db)
        powers = (10 ** ((levels_db + self.usual_db) * self.level_scale / 10)).astype(np.float32)
        for indices in self.tiling.bin_indices:
            yield np.repeat(powers.take(indices, axis=1), STEP_FRAMES, axis=0)

    def check_compatibility(self, survey: Survey) -> None:
        """Raise `ProfileError` if `survey` has other bins or a very different sweep rate."""
        _check_compatibility(self.tiling.edges_hz, self.rate_hz, survey)

    def make_profile(self) -> Profile:
        states = [model.get_state() for model in self.models]
        edges_hz = self.tiling.edges_hz
        arrays = {
            "survey/edges_hz": edges_hz,
            "survey/usual_db": self.usual_db,
            "survey/scalars": np.array([self.rate_hz, self.level_scale]),
            **{f"site/{name}": np.stack([state[name] for state in states]) for name in states[0]},
        }
        # The header's receiver only describes the range, within the limits of a sample rate.
        span_hz = float(np.clip(np.ptp(edges_hz), MIN_RATE_HZ, MAX_RATE_HZ))
        receiver = Receiver(1, span_hz, float(edges_hz[0, 0] + edges_hz[-1, 1]) / 2)
        return Profile(receiver, SURVEY_DETECTOR, {}, 1, True, arrays)

    @classmethod
    def load_profile(cls, profile: Profile, survey: Survey) -> "SurveyReference":
        """Return the reference in `profile`, which must fit `survey`."""
        if profile.detector != SURVEY_DETECTOR:
            raise ProfileError("the profile was learned from IQ: learn one from this power survey")
        tiling, arrays = Tiling(survey.edges_hz), profile.get_arrays("survey")
        try:
            rate_hz, level_scale = arrays["scalars"].tolist()
            _check_compatibility(arrays["edges_hz"], rate_hz, survey)
            if not 0 < level_scale <= 1 or arrays["usual_db"].shape != (len(tiling.edges_hz),):
                raise ValueError("survey/scalars or survey/usual_db is invalid")
            step_seconds, states = count_step_sweeps(rate_hz) / rate_hz, profile.get_arrays("site")
            models = [
                SiteModel.from_state(
                    {key: each[index] for key, each in states.items()}, step_seconds
                )
                for index in range(len(tiling.bin_indices))
            ]
        except (LookupError, TypeError, ValueError) as error:
            raise ProfileError(f"the profile is damaged: {error}") from error
        return cls(tiling, rate_hz, arrays["usual_db"], level_scale, models)


def _read_block(steps: Iterator[Step]) -> np.ndarray:
    return np.array([step.powers_db for step in islice(steps, PARAMETERS.block_steps)], np.float32)


def _check_compatibility(edges_hz: np.ndarray, rate_hz: float, survey: Survey) -> None:
    def describe_bins(edges_hz: np.ndarray) -> str:
        low, high = format_hz(edges_hz[0, 0]), format_hz(edges_hz[-1, 1])
        return f"{len(edges_hz):,} bins from {low} to {high}"

    tiling = Tiling(survey.edges_hz)
    if edges_hz.shape != tiling.edges_hz.shape or not np.allclose(
        edges_hz, tiling.edges_hz, rtol=0, atol=tiling.bin_width_hz / 4
    ):
        raise ProfileError(
            f"the reference has {describe_bins(edges_hz)}, and this survey "
            f"{describe_bins(tiling.edges_hz)}: use the same frequency range and bin width"
        )
    ratio = rate_hz / survey.receiver.rate_hz
    if not 1 / PARAMETERS.max_rate_ratio <= ratio <= PARAMETERS.max_rate_ratio:
        raise ProfileError(
            f"the sweep interval is {format_seconds(1 / survey.receiver.rate_hz)}, which is "
            f"{ratio:.2g} times that of the reference: use the same interval"
        )
