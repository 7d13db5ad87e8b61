"""A simulated receiver, with a jammer that can be changed while it runs."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gnuradio.jamdetect._runtime.source_block import SamplesOrTags, SourceBlock
from jamdetect.errors import InputError
from jamdetect.simulate import Jammer, Place, Renderer, Scenario, Scene, make_scenario
from jamdetect.simulate.kernels import BLOCK_SAMPLES

SCENE_JAMMERS, NO_JAMMER = "scene", "off"


class scene_source(SourceBlock):
    """Output a simulated scene: a scene name of `jamdetect simulate`, or a `Scene`.

    Args:
        antennas: With `sample_rate` and `seed`, selects a variant of a named scene.
        seconds: Duration; None for the scene's duration, and 0 for unlimited.
        jammer: `scene` for the scene's own jammers, `off`, or a kind that replaces them, with
            `jnr_db` and `bearing_deg`. All three can be set while it runs.
        quiet_seconds: Start time of the replacement jammer, which leaves time for training.
        calibrated: Give all channels the same gain and phase, so that bearings need no calibration.
    """

    def __init__(
        self,
        scene: str | Scenario = "quad",
        antennas: int | None = None,
        sample_rate: float | None = None,
        seed: int = 1,
        seconds: float | None = None,
        jammer: str = SCENE_JAMMERS,
        jnr_db: float = 10.0,
        bearing_deg: float = 30.0,
        quiet_seconds: float = 1.2,
        real_time: bool = False,
        calibrated: bool = False,
    ) -> None:
        if isinstance(scene, str):
            scene = _make_named_scene(scene, seed, antennas, sample_rate)
        if not isinstance(scene, Scene) and (seconds is not None or jammer != SCENE_JAMMERS):
            raise InputError(
                "this scene has a fixed signal model: seconds and jammer must keep their defaults"
            )
        if seconds and isinstance(scene, Scene):
            scene = replace(scene, seconds=seconds)
        if calibrated and isinstance(scene, Scene):
            scene = replace(scene, front_end=replace(scene.front_end, calibrated=True))
        self.scene = scene
        self._sample_count = None if seconds == 0 else scene.samples
        self._renderer = Renderer(scene) if isinstance(scene, Scene) else None
        self._jammer_kind = jammer
        self._jammer = Jammer("noise", jnr_db, quiet_seconds, place=Place(bearing_deg, -15.0))
        self.set_jammer(jammer)
        super().__init__("scene_source", scene.receiver, self._sample_count, real_time)

    def set_jammer(self, jammer: Any) -> None:
        if self._renderer is None:
            return
        if jammer == SCENE_JAMMERS:
            self._renderer.set_jammers(self._renderer.scene.jammers)
        else:
            self._renderer.set_jammers(
                [] if jammer == NO_JAMMER else [replace(self._jammer, kind=jammer)]
            )
        self._jammer_kind = jammer

    def set_jnr_db(self, jnr_db: float) -> None:
        self._jammer = replace(self._jammer, jnr_db=jnr_db)
        self.set_jammer(self._jammer_kind)

    def set_bearing_deg(self, bearing_deg: float) -> None:
        place = replace(self._jammer.place, bearing_deg=bearing_deg)
        self._jammer = replace(self._jammer, place=place)
        self.set_jammer(self._jammer_kind)

    def iter_samples_and_tags(self) -> Iterator[SamplesOrTags]:
        if self._renderer is None:
            yield from self.scene.chunks()
            return
        self._renderer.position = 0
        while chunk_length := min(
            (self._sample_count or math.inf) - self._renderer.position, BLOCK_SAMPLES
        ):
            yield self._renderer.read(int(chunk_length))


def _make_named_scene(
    name: str, seed: int, antennas: int | None, rate_hz: float | None
) -> Scenario:
    """Return a named scene. Pass only non-default values, since some scenes have no variants."""
    default_scene = make_scenario(name, seed)
    requested = {"antennas": antennas, "rate_hz": rate_hz}
    changes = {
        field: value
        for field, value in requested.items()
        if value and value != getattr(default_scene.receiver, field)
    }
    return make_scenario(name, seed, **changes) if changes else default_scene
