"""Classification of simulated scenes, and of jammers injected into real recordings."""

import argparse
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks._sites import SITES
from benchmarks._table import print_header, print_row
from jamdetect import detect, learn
from jamdetect.characterization.analysis import WaveformAnalysis
from jamdetect.characterization.baseband import BIN_COUNT, compute_power, transform_blocks
from jamdetect.characterization.tracked_source import analyze_source
from jamdetect.evaluation import score_events
from jamdetect.recordings import Recording, open_recording
from jamdetect.simulate import (
    Emitter,
    Jammer,
    Place,
    Scene,
    as_recording,
    inject,
    ladder,
    preset,
    render,
    site,
)
from jamdetect.simulate.sites import MIXED_MODULATIONS

INJECTED_KINDS = ("noise", "tone", "chirp", "pulsed")
INJECTED_LEVELS_DB = (20, 15, 10, 5, 3, 0, -3, -5, -10, -15)
# Fraction of trials with the verdict `jammed` at which a level counts as detected.
MIN_DETECTION_RATE = 0.9
CLASSIFIED_KINDS = (*INJECTED_KINDS, "reactive")
CLASSIFIED_LEVELS_DB = (0, 5, 10, 20, 30)
# Duration that excludes the short events at the edge of a passing jammer's range.
MIN_EVENT_SECONDS = 0.2
# The expected waveform kind of each simulated jammer, and the range of its period in samples.
WAVEFORMS = {
    "noise": ("noise", None),
    "fm-noise": ("noise", None),
    "tone": ("tone", None),
    "multitone": ("multitone", None),
    "hopping": ("hopping", None),
    "modulated": ("transmitter", None),
    "random-pulsed": ("pulsed", None),
    "pulsed": ("pulsed", (500, 4000)),
    "chirp": ("chirp", (20, 4000)),
    "triangle": ("chirp", (100, 15_000)),
    "free-running": ("chirp", (80, 400)),
}
WAVEFORM_RATE_HZ, FRAME_LENGTH, FRAME_COUNT = 500e3, 512, 48


def _format_signed(number: float, spec: str = "g") -> str:
    return format(number, spec).replace("-", "−")


def _classify_jammers(name: str, seed: int) -> Iterator[tuple[float, str]]:
    """Yield each jammer's JNR, once with each criterion that it meets."""
    scene = SITES[name](seed)
    jammers = ladder(
        CLASSIFIED_KINDS,
        CLASSIFIED_LEVELS_DB,
        scene.rate_hz,
        seconds=0.1,
        pause_seconds=0.08,
        seed=seed,
    )
    scene = replace(scene, jammers=jammers, seconds=jammers[-1].start_seconds + 0.2)
    events = detect(as_recording(scene), train_seconds=1).events
    for outcome in score_events(scene.episodes(), events, scene.rate_hz).outcomes:
        episode, end = outcome.episode, outcome.description
        level_db = round(episode.jnr_db)
        yield level_db, "total"
        if end and end.jamming:
            yield level_db, "Called jamming"
        if end and end.kind == episode.kind:
            yield level_db, "Kind right"
        if end and end.jnr_db is not None and abs(end.jnr_db - episode.jnr_db) <= 2:
            yield level_db, "JNR ±2 dB"


def report_classification(seed_count: int) -> None:
    print_header("Site", "Fraction", *(f"{level_db} dB" for level_db in CLASSIFIED_LEVELS_DB))
    for name in "single", "dual", "quad":
        counts = Counter(
            item for seed in range(1, seed_count + 1) for item in _classify_jammers(name, seed)
        )
        for criterion in "Called jamming", "Kind right", "JNR ±2 dB":
            fractions = [
                counts[level_db, criterion] / counts[level_db, "total"]
                for level_db in CLASSIFIED_LEVELS_DB
            ]
            print_row([name, criterion, *(f"{fraction:.0%}" for fraction in fractions)])


def _analyze_jammer(jammer: Jammer, antenna_count: int, seed: int) -> WaveformAnalysis:
    """Return the analysis of one window of `jammer` among traffic, given its true spectrum."""
    scene = site(seed, antennas=antenna_count, rate_hz=WAVEFORM_RATE_HZ, seconds=0.05)

    def render_frames(**changes) -> np.ndarray:
        samples = render(replace(scene, **changes))[0][:, : FRAME_COUNT * FRAME_LENGTH]
        return samples.reshape(antenna_count, FRAME_COUNT, FRAME_LENGTH).swapaxes(0, 1)

    def measure_spectrogram(frames: np.ndarray) -> np.ndarray:
        return compute_power(transform_blocks(frames, BIN_COUNT)).mean((1, 2))

    noise = render_frames(emitters=())
    dc_offset = noise.mean((0, 2), keepdims=True)
    spectrogram = measure_spectrogram(render_frames(emitters=(), jammers=(jammer,)) - noise)
    on_mask = spectrogram.mean(1) > 0.1 * spectrogram.mean(1).max()
    return analyze_source(
        render_frames(jammers=(jammer,)) - dc_offset,
        np.arange(FRAME_COUNT),
        on_mask,
        spectrogram[on_mask].mean(0),
        measure_spectrogram(noise - dc_offset).mean(0),
        jammer.kind != "tone",
        FRAME_LENGTH,
        WAVEFORM_RATE_HZ,
    )


def report_waveforms(seed_count: int) -> None:
    """Print how often one window gives the kind and the period, at JNRs of 10 to 30 dB."""
    print_header("Jammer", "Kind, 1 antenna", "Kind, 4 antennas", "Period ±2%")
    for name, (kind, period_range) in WAVEFORMS.items():
        cells, period_results = [], []
        for antenna_count in 1, 4:
            kind_results = []
            for seed in range(1, 4 * seed_count + 1):
                rng = np.random.default_rng(seed)
                period_seconds = period_range and (
                    np.exp(rng.uniform(*np.log(period_range))) / WAVEFORM_RATE_HZ
                )
                jammer = Jammer(name, rng.uniform(10, 30), period_seconds=period_seconds)
                analysis = _analyze_jammer(jammer, antenna_count, seed)
                kind_results.append(analysis.kind == kind)
                if period_seconds:
                    error = (analysis.period_seconds or 0) / period_seconds - 1
                    period_results.append(abs(error) <= 0.02)
            cells.append(f"{np.mean(kind_results):.0%}")
        print_row([f"`{name}`", *cells, f"{np.mean(period_results):.0%}" if period_range else ""])


def _make_new_emitter_scenes(seed: int) -> Iterator[tuple[str, Scene]]:
    for modulation in MIXED_MODULATIONS:
        for antenna_count in 1, 4:
            scene = site(seed, antennas=antenna_count, seconds=3)
            device = Emitter(
                modulation,
                18.0,
                (0.08 if modulation in ("fsk", "ook") else 0.4) * scene.rate_hz,
                0.2 * scene.rate_hz,
                Place(echo_db=-15.0),
                burst_seconds=(0.002, 0.02),
                pause_seconds=0.15,
                start_seconds=1.1,
            )
            plural = "s" * (antenna_count > 1)
            name = f"A new {modulation.upper()} device, {antenna_count} antenna{plural}"
            yield name, replace(scene, emitters=(*scene.emitters, device))


def report_simulated_scenes(seed_count: int) -> None:
    totals: dict[str, Counter[str]] = {}
    for seed in range(1, seed_count + 1):
        service_scenes = {"lora": preset("lora", seed)}
        blind_scenes = {name: preset(name, seed) for name in ("gnss-sweep", "gnss-wide-sweep")}
        for name, scene in (
            dict(_make_new_emitter_scenes(seed)) | service_scenes | blind_scenes
        ).items():
            result = detect(as_recording(scene), train_seconds=None if name in blind_scenes else 1)
            counts = totals.setdefault(name, Counter())
            counts.update(end.kind if end.jamming else "not jamming" for end in result.ends)
    print_header(f"Scene, {seed_count} seeds", "Jamming events", "Other events")
    for name, counts in totals.items():
        other_count = counts.pop("not jamming", 0)
        print_row(
            [name, ", ".join(f"{count} {kind}" for kind, count in counts.items()) or 0, other_count]
        )


def report_drive_by(seed_count: int) -> None:
    print_header(
        "Drive-by",
        "Jamming events",
        "Peak's time error",
        "Peak's level error",
        "Other events",
        f"Those over {MIN_EVENT_SECONDS} s",
    )
    for seed in range(1, seed_count + 1):
        scene = preset("drive-by", seed)
        [jammer] = scene.jammers
        closest_approach_seconds = max(jammer.levels_db, key=lambda point: point[1])[0]
        result = detect(as_recording(scene), train_seconds=1)
        errors = ["", ""]
        if result.jamming:
            end = max(result.jamming, key=lambda end: end.peak_jnr_db)
            error_seconds = end.peak_sample / scene.rate_hz - closest_approach_seconds
            errors = [
                f"{_format_signed(error_seconds, '+.2f')} s",
                f"{_format_signed(end.peak_jnr_db - jammer.jnr_db, '+.1f')} dB",
            ]
        kinds = ", ".join(end.kind for end in result.jamming)
        other_lengths = [end.sample - end.start_sample for end in result.ends if not end.jamming]
        long_event_count = sum(
            sample_count > MIN_EVENT_SECONDS * scene.rate_hz for sample_count in other_lengths
        )
        print_row(
            [
                f"Seed {seed}",
                f"{len(result.jamming)} {kinds}",
                *errors,
                len(other_lengths),
                long_event_count,
            ]
        )


def _find_min_detected_levels(
    recordings: Sequence[Recording], start_seconds: float, seed_count: int, **detect_options
) -> list[str]:
    """Return for each kind the minimum JNR at which the verdict is `jammed`."""
    cells = []
    for kind in INJECTED_KINDS:
        min_level = "None"
        for level_db in INJECTED_LEVELS_DB:
            jammers = [Jammer(kind, level_db, start_seconds, 0.1)]
            trials = [
                inject(recording, jammers, seed)
                for recording in recordings
                for seed in range(seed_count)
            ]
            verdicts = [detect(trial, **detect_options).verdict for trial in trials]
            if verdicts.count("jammed") / len(verdicts) < MIN_DETECTION_RATE:
                break
            min_level = f"{_format_signed(level_db)} dB"
        cells.append(min_level)
    return cells


def report_injected_jammers(directory: Path, seed_count: int) -> None:
    def open_tfa_recordings(*file_numbers: int) -> list[Recording]:
        tfa_directory = directory / "rtl_433_tests/TFA-Twin-Plus-30.3049/01"
        return [
            open_recording(tfa_directory / f"gfile{number:03}.data", "cu8", 250e3)
            for number in file_numbers
        ]

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the receiver is clipping")
        profile = learn(*open_tfa_recordings(1, 2, 3))
    adsb = open_recording(directory / "sdrminusminus/adsb_offair_2m")
    print_header("Recording", *INJECTED_KINDS)
    tfa = open_tfa_recordings(4, 5, 10, 20)
    print_row(["TFA sensor", *_find_min_detected_levels(tfa, 0.3, seed_count, profile=profile)])
    print_row(
        ["ADS-B", *_find_min_detected_levels([adsb], 0.12, 4 * seed_count, train_seconds=0.1)]
    )


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("./run bench kinds", description=__doc__)
    parser.add_argument(
        "--recordings", type=Path, metavar="DIRECTORY", help="the public recordings"
    )
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args(arguments)
    if options.recordings:
        report_injected_jammers(options.recordings, options.seeds)
    report_waveforms(options.seeds)
    report_classification(options.seeds)
    report_simulated_scenes(options.seeds)
    report_drive_by(options.seeds)
    return 0
