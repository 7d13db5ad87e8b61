"""Propagation from a transmitter to the antennas: direct path, echo, scattering and fading."""

import math
from dataclasses import dataclass

import numpy as np

from jamdetect.errors import InputError
from jamdetect.geometry import Geometry
from jamdetect.simulate.fading import Fading, FadingProcess
from jamdetect.simulate.kernels import (
    add_to_channels,
    add_with_interpolated_gains,
    derive_key,
    generate_gaussian,
)

MAX_ECHO_DELAY_SAMPLES = 64
# Bound on all levels, well below the amplitude whose square overflows float32.
MAX_LEVEL_DB = 150.0


def check_level(name: str, level_db: float) -> None:
    """Raise `InputError` if the parameter `name` is NaN or outside ±MAX_LEVEL_DB."""
    if not abs(level_db) <= MAX_LEVEL_DB:
        raise InputError(f"{name} must be within ±{MAX_LEVEL_DB:g} dB, got {level_db:g}")


@dataclass(frozen=True)
class Place:
    """A transmitter's bearing and multipath. A bearing of None is drawn from the scene's seed.

    Attributes:
        bearing_deg: Clockwise from the array's front, at the start of the scene.
        echo_db: Power of one reflection relative to the direct path, or None for no echo.
        echo_bearing_deg: Bearing of the reflection.
        echo_delay_samples: Delay of the reflection relative to the direct path.
        turn_deg_per_second: Rate of change of the bearing.
        scatter: Amplitude, relative to the direct path, of a diffuse component redrawn per burst.
        fading: Continuous variation of the channel, or None for a static one.
    """

    bearing_deg: float | None = None
    echo_db: float | None = None
    echo_bearing_deg: float | None = None
    echo_delay_samples: int = 2
    turn_deg_per_second: float = 0.0
    scatter: float = 0.0
    fading: Fading | None = None

    def __post_init__(self) -> None:
        check_level("echo_db", self.echo_db or 0.0)
        for name in ("bearing_deg", "echo_bearing_deg", "turn_deg_per_second"):
            angle = getattr(self, name)
            if not math.isfinite(angle or 0.0):
                raise InputError(f"{name} must be finite, got {angle}")
        if not 0 <= self.echo_delay_samples <= MAX_ECHO_DELAY_SAMPLES:
            raise InputError(
                f"echo_delay_samples must be in [0, {MAX_ECHO_DELAY_SAMPLES}], got "
                f"{self.echo_delay_samples}"
            )


@dataclass(frozen=True)
class Aperture:
    """The array geometry, center frequency and sample rate."""

    geometry: Geometry
    frequency_hz: float
    rate_hz: float

    def to_sample_count(self, seconds: float) -> int:
        """Convert `seconds` to samples. Infinity maps to 2**62, an index that is never reached."""
        return round(min(seconds * self.rate_hz, 2**62))


class PropagationChannel:
    """The channel from a `Place` to an `Aperture`, normalized to unit power gain per antenna."""

    def __init__(self, place: Place, aperture: Aperture, key: int) -> None:
        self._place, self._aperture = place, aperture
        random_angles_deg = (
            np.random.default_rng(derive_key(key, "place")).uniform(0, 360, 3).tolist()
        )
        self._bearing_deg = random_angles_deg[0] if place.bearing_deg is None else place.bearing_deg
        echo_deg = (
            random_angles_deg[1] if place.echo_bearing_deg is None else place.echo_bearing_deg
        )
        echo_amplitude = 0.0 if place.echo_db is None else 10 ** (place.echo_db / 20)
        self._scale = 1 / math.hypot(1, echo_amplitude, place.scatter)
        self._direct_response = self._compute_steering_vector(self._bearing_deg)
        self._echo_response = (
            self._compute_steering_vector(echo_deg)
            * echo_amplitude
            * np.exp(1j * math.radians(random_angles_deg[2]))
        )
        self._delays_samples = [0] if place.echo_db is None else [0, place.echo_delay_samples]
        self._fading: FadingProcess | None = None
        if place.fading:
            self._fading = FadingProcess(
                place.fading,
                np.array([1, echo_amplitude][: len(self._delays_samples)]),
                aperture.geometry,
                aperture.frequency_hz,
                aperture.rate_hz,
                derive_key(key, "multipath"),
            )

    def get_bearing_deg(self, sample_index: int) -> float:
        """Return the direct path's bearing at `sample_index`."""
        rotation_deg = self._place.turn_deg_per_second * sample_index / self._aperture.rate_hz
        return (self._bearing_deg + rotation_deg) % 360

    def add_waveform(
        self,
        buffer: np.ndarray,
        buffer_start: int,
        waveform: np.ndarray,
        start: int,
        gain: float,
        key: int,
    ) -> None:
        """Add `gain` · `waveform`, which starts at sample `start`, to `buffer` (antennas, samples).

        `key` seeds the diffuse component, which is therefore constant during a burst.
        """
        place, direct_response = self._place, self._direct_response
        if place.turn_deg_per_second:
            direct_response = self._compute_steering_vector(self.get_bearing_deg(start))
        if place.scatter:
            direct_response = direct_response + place.scatter * generate_gaussian(
                ~key, 0, direct_response.size
            )
        offset, gain = start - buffer_start, gain * self._scale
        responses = [direct_response, self._echo_response][: len(self._delays_samples)]
        if self._fading is None:
            for delay_samples, response in zip(self._delays_samples, responses, strict=True):
                add_to_channels(buffer, offset + delay_samples, waveform, gain * response)
            return
        knot_spacing = self._fading.knot_spacing
        first_knot_index, knot_offset = divmod(start, knot_spacing)
        knot_count = (knot_offset + waveform.size) // knot_spacing + 2
        tap_gains = self._fading.compute_gains(np.array(responses), first_knot_index, knot_count)
        for delay_samples, gains in zip(self._delays_samples, gain * tap_gains, strict=True):
            add_with_interpolated_gains(
                buffer, offset + delay_samples, waveform, gains, knot_offset, knot_spacing
            )

    def _compute_steering_vector(self, bearing_deg: float) -> np.ndarray:
        return self._aperture.geometry.compute_steering_vectors(
            bearing_deg, self._aperture.frequency_hz
        )
