"""`loopback`: a simulated radio in real time, for testing a setup without hardware."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from gnuradio.jamdetect._runtime.source_block import SamplesOrTags
from gnuradio.jamdetect._runtime.stream_tags import FREQUENCY_TAG, RETUNE_TAG
from gnuradio.jamdetect.scene_source import NO_JAMMER, SCENE_JAMMERS, scene_source
from gnuradio.jamdetect.sources.base import Source
from jamdetect.geometry import Geometry
from jamdetect.live.source_config import SourceConfig
from jamdetect.simulate import Jammer, Place, Renderer, Scene, site

DEFAULT_ANTENNA_COUNT, DEFAULT_RATE_HZ = 4, 1e6
# Transmits for 1 s in every 5 s, after 2 s of clean input.
JAMMER = Jammer(
    "pulsed", start_seconds=2.0, place=Place(bearing_deg=30), period_seconds=5.0, duty=0.2
)


def open_source(config: SourceConfig) -> Source:
    scene = site(
        antennas=config.channels or DEFAULT_ANTENNA_COUNT, rate_hz=config.rate_hz or DEFAULT_RATE_HZ
    )
    frequency_hz = config.frequency_hz or scene.frequency_hz
    geometry = Geometry.with_half_wavelength_spacing(scene.receiver.antennas, frequency_hz)
    scene = replace(scene, frequency_hz=frequency_hz, geometry=geometry, jammers=(JAMMER,))
    # JIT-compile the simulator now: during the run, the delay would be reported as a stall.
    Renderer(replace(scene, jammers=(replace(JAMMER, start_seconds=0),))).read(1 << 16)
    radio = SimulatedRadio(scene)
    return Source(config, radio, scene.receiver, set_frequency=radio.set_frequency)


class SimulatedRadio(scene_source):
    """Has the scene's traffic at every frequency, and its jammers at its own frequency only."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene, seconds=0, real_time=True)
        self._pending_frequencies_hz: deque[float] = deque(maxlen=1)

    def set_frequency(self, frequency_hz: float) -> float:
        self._pending_frequencies_hz.append(float(frequency_hz))
        return frequency_hz

    def iter_samples_and_tags(self) -> Iterator[SamplesOrTags]:
        for chunk in super().iter_samples_and_tags():
            yield chunk
            if self._pending_frequencies_hz:
                frequency_hz = self._pending_frequencies_hz.pop()
                is_jammed_band = frequency_hz == self.receiver.frequency_hz
                self.set_jammer(SCENE_JAMMERS if is_jammed_band else NO_JAMMER)
                yield {FREQUENCY_TAG: frequency_hz, RETUNE_TAG: frequency_hz}
