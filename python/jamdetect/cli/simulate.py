"""`jamdetect simulate`: write a scene with its ground truth."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jamdetect.cli.episode_summary import print_episode_summary
from jamdetect.cli.options import HERTZ, PATH, force_option
from jamdetect.cli.options.parameter_types import DECIBEL_LIST, NAME_LIST
from jamdetect.cli.options.simulation import (
    INJECTED_KINDS_HELP,
    add_jammer_options,
    apply_jammer_options,
    array_option,
    omit_unset,
    seed_option,
    waveform_option,
)
from jamdetect.cli.paths import check_run_paths
from jamdetect.console import print_line, track_progress

if TYPE_CHECKING:
    from jamdetect.simulate import CustomWaveform, Jammer, Scene

# One second of clean training input, plus a margin.
FIRST_JAMMER_START_SECONDS = 1.05
PAUSE_SECONDS = 0.07


def _list_scenes(ctx: click.Context, param: click.Parameter, is_requested: bool) -> None:
    if is_requested:
        from jamdetect.simulate import PRESETS

        width = max(map(len, PRESETS))
        for name, (_, summary) in PRESETS.items():
            print_line(f"{name:<{width}}  {summary}")
        ctx.exit()


@click.command()
@click.argument("name", metavar="[SCENE]", default="quad")
@click.option("-o", "--output", type=PATH, help="Output SigMF recording.  [default: SCENE]")
@click.option(
    "--list",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_scenes,
    help="List the scenes.",
)
@seed_option
@click.option("--seconds", type=float, help="Recording duration.")
@click.option("--antennas", type=int, metavar="N", help="Antenna count.  [default: the scene's]")
@click.option("--rate", "rate_hz", type=HERTZ, help="Sample rate, such as 2.4M.")
@array_option
@click.option("--calibrated", is_flag=True, help="Give all channels the same gain and phase.")
@click.option("--noise", "noise_dbfs", type=float, metavar="DBFS", help="Noise power.")
@click.option(
    "--jammer",
    "kinds",
    type=NAME_LIST,
    metavar="KINDS",
    help=f"Replace the scene's jammers: {INJECTED_KINDS_HELP}, lookalike; "
    "a comma-separated list, all or none.",
)
@click.option(
    "--jnr", "levels_db", type=DECIBEL_LIST, metavar="DB", help="JNR, or a list: -10,0,10."
)
@click.option("--start", type=float, metavar="SECONDS", help="Start time of the first jammer.")
@click.option(
    "--duration",
    type=float,
    metavar="SECONDS",
    help="Duration of each jammer; inf lasts to the end.",
)
@waveform_option
@add_jammer_options
@click.option("--format", metavar="FORMAT", help="cf32, ci16, ci8 or cu8.  [default: lossless]")
@force_option
def simulate(
    name: str,
    output: Path | None,
    seed: int,
    antennas: int | None,
    rate_hz: float | None,
    format: str | None,
    force: bool,
    **scene_options: Any,
) -> None:
    """Write a simulated SCENE as SigMF, with its ground truth as annotations.

    The default scene is quad: four antennas, one clean second, then six kinds of jammer.
    """
    from jamdetect.recordings.sigmf_meta import list_sigmf_paths
    from jamdetect.simulate import make_scenario, preset, write_scene
    from jamdetect.simulate.export import CODEBOOK_SUFFIX
    from jamdetect.simulate.uplink import Uplink

    check_run_paths({"--output": list_sigmf_paths(Path(output or name))})
    receiver_overrides = omit_unset(antennas=antennas, rate_hz=rate_hz)
    if any(value is not None and value is not False for value in scene_options.values()):
        scene: Any = _apply_scene_options(preset(name, seed, **receiver_overrides), **scene_options)
    else:
        scene = make_scenario(name, seed, **receiver_overrides)
    with track_progress(scene.samples) as update_progress:
        description = f"Simulated by jamdetect: the scene {name}, seed {seed}"
        path = write_scene(output or name, scene, description, format, force, update_progress)
    print_episode_summary(path, scene.receiver, scene.samples, scene.episodes())
    if isinstance(scene, Uplink):
        print_line(f"Wrote {path.with_suffix(CODEBOOK_SUFFIX)}")


def _apply_scene_options(
    scene: "Scene",
    seconds: float | None,
    array: str | None,
    calibrated: bool,
    noise_dbfs: float | None,
    kinds: tuple[Any, ...] | None,
    levels_db: tuple[float, ...] | None,
    start: float | None,
    duration: float | None,
    waveform: "CustomWaveform | None",
    **jammer_options: Any,
) -> "Scene":
    from jamdetect.geometry import parse_geometry
    from jamdetect.simulate import ALL_JAMMER_KINDS, ladder

    if array is not None:
        scene = replace(scene, geometry=parse_geometry(array, scene.geometry.antennas))
    front_end = replace(scene.front_end, calibrated=calibrated, **omit_unset(noise_dbfs=noise_dbfs))
    jammers, timing = scene.jammers, omit_unset(start_seconds=start, seconds=duration)
    if kinds is None and waveform:
        kinds = ("custom",)
    if kinds is None and len(jammers) == 1 and len(levels_db or ()) <= 1:
        # A scene's only jammer keeps its other parameters.
        jnr_override = omit_unset(jnr_db=levels_db[0] if levels_db else None)
        jammers = (replace(jammers[0], **jnr_override, **timing),)
    elif kinds or levels_db or timing:
        requested_kinds = {("all",): ALL_JAMMER_KINDS, ("none",): ()}.get(kinds or (), kinds)
        scene_kinds = sorted({jammer.kind for jammer in jammers}) or ["noise"]
        schedule: dict[str, Any] = {
            "start_seconds": FIRST_JAMMER_START_SECONDS,
            "seconds": 0.08,
            **timing,
        }
        jammers = ladder(
            scene_kinds if requested_kinds is None else requested_kinds,
            levels_db or [10.0],
            scene.rate_hz,
            pause_seconds=PAUSE_SECONDS,
            seed=scene.seed,
            waveform=waveform,
            **schedule,
        )
        if jammers and start is not None:
            jammers = (replace(jammers[0], start_seconds=start), *jammers[1:])
    return replace(
        scene,
        seconds=_compute_scene_seconds(scene.seconds, jammers) if seconds is None else seconds,
        front_end=front_end,
        jammers=tuple(apply_jammer_options(jammer, jammer_options) for jammer in jammers),
    )


def _compute_scene_seconds(seconds: float, jammers: "tuple[Jammer, ...]") -> float:
    """Return `seconds`, extended to include each jammer's end, or its start if it has no end."""
    for jammer in jammers:
        stop_seconds = jammer.start_seconds + jammer.seconds + PAUSE_SECONDS
        seconds = max(
            seconds,
            round(stop_seconds if math.isfinite(stop_seconds) else 2 * jammer.start_seconds, 2),
        )
    return seconds
