"""Export of a scenario: to SigMF with its ground truth, or as a recording rendered on read."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from jamdetect.errors import InputError
from jamdetect.files import atomic_write
from jamdetect.ground_truth import make_annotation
from jamdetect.recordings import Recording, SigmfWriter
from jamdetect.recordings.encoding import parse_encoding
from jamdetect.recordings.sources import Source
from jamdetect.recordings.spatial import add_array_metadata
from jamdetect.simulate.scene import Renderer, Scenario, Scene

# Minimum RMS noise in LSB. Quantization adds LSB² / 6, which is then below 0.2 dB.
MIN_NOISE_LSB = 2
CODEBOOK_SUFFIX = ".codebook.npy"


def as_recording(scene: Scene, name: str = "simulated scene") -> Recording:
    """Return `scene` as a `Recording` that is rendered on read. No samples are stored."""
    ground_truth = tuple(map(make_annotation, scene.episodes()))
    return Recording(
        name,
        scene.receiver,
        _SceneSource(scene),
        annotations=ground_truth,
        metadata=_make_array_metadata(scene),
    )


def write_scene(
    path: str | os.PathLike[str],
    scenario: Scenario,
    description: str = "Simulated by jamdetect",
    format: str | None = None,
    overwrite: bool = False,
    on_samples: Callable[[int], object] = lambda count: None,
) -> Path:
    """Write a scenario and its ground truth as SigMF, and return the path of the metadata.

    `format` defaults to the smallest lossless one. If the scenario has a `codebook`, its spreading
    codes are written to the same directory, with CODEBOOK_SUFFIX.
    """
    if isinstance(scenario, Scene):
        format = format or _select_lossless_format(scenario)
        _check_resolution(scenario, format)
    format, receiver = format or "cf32", scenario.receiver
    fields = {"core:description": description}
    writer = SigmfWriter(
        path, receiver, overwrite, format, fields, original=_make_array_metadata(scenario)
    )
    with ExitStack() as exit_stack:
        if (codebook := getattr(scenario, "codebook", None)) is not None:
            codebook_path = writer.meta_path.with_suffix(CODEBOOK_SUFFIX)
            np.save(exit_stack.enter_context(atomic_write(codebook_path, overwrite)), codebook)
        exit_stack.enter_context(writer)
        size_bytes = scenario.samples * receiver.antennas * parse_encoding(format).sample_bytes
        if size_bytes > (free_bytes := shutil.disk_usage(writer.data_path.parent).free):
            raise InputError(
                f"the scene needs {size_bytes / 1e9:,.1f} GB, and "
                f"{free_bytes / 1e9:,.1f} GB are free"
            )
        writer.annotations += map(make_annotation, scenario.episodes())
        for chunk in scenario.chunks():
            writer.write(chunk)
            on_samples(chunk.shape[1])
    return writer.meta_path


class _SceneSource(Source):
    def __init__(self, scene: Scene) -> None:
        self.channel_count, self.sample_count = scene.geometry.antennas, scene.samples
        self._renderer = Renderer(scene)

    def iter_chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        for position in range(start, stop, size):
            self._renderer.position = position
            yield self._renderer.read(min(size, stop - position))


def _make_array_metadata(scenario: Scenario) -> dict:
    if not isinstance(scenario, Scene) or scenario.geometry.antennas == 1:
        return {}
    return add_array_metadata({}, scenario.geometry, is_phase_aligned=scenario.front_end.calibrated)


def _select_lossless_format(scene: Scene) -> str:
    bits = scene.front_end.bits
    if bits and scene.front_end.mid_rise:
        bits += 1
    return "cf32" if bits is None or bits > 16 else "ci16" if bits > 8 else "ci8"


def _check_resolution(scene: Scene, format: str) -> None:
    component, front_end = parse_encoding(format).component, scene.front_end
    bits = 8 * component.itemsize
    if component.kind == "f" or bits >= (front_end.bits or 64):
        return
    if 10 ** (front_end.noise_dbfs / 20) * 2 ** (bits - 1) < MIN_NOISE_LSB:
        raise InputError(
            f"format {format} has too few bits for the noise at {front_end.noise_dbfs:g} dBFS: "
            "choose a wider format, or a higher --noise"
        )
