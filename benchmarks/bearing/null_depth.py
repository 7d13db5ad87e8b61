"""Null depth, nulling delay and the traffic's SNR loss, for 30 dB jammers with an echo."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.bearing.cancellation import (
    TARGET_DB,
    CancellationResult,
    compute_filtered_spans,
    measure_cancellation,
)
from jamdetect.settings import Settings
from jamdetect.simulate import JAMMER_KINDS, Scene, ladder, render, site

JNR_DB = 30.0
ECHO_DB = -10.0
MUTED_SNR_DB = -140.0
KINDS = ("noise", "chirp", *JAMMER_KINDS)


def measure_scene(clean: Scene) -> Iterator[tuple[str, CancellationResult]]:
    """Yield each jammer's kind and result.

    The components are differences of renderings, since each source is seeded independently.
    """
    rate_hz = clean.rate_hz
    jammers = ladder(KINDS, [JNR_DB], rate_hz, echo_db=ECHO_DB, seed=clean.seed)
    clean = replace(clean, seconds=jammers[-1].start_seconds + 0.05)
    jammed, episodes = render(replace(clean, jammers=jammers))
    spans = compute_filtered_spans(jammed, rate_hz, Settings(train_seconds=1))

    def render_single_emitter(emitter_index: int | None) -> np.ndarray:
        emitters = tuple(
            emitter if index == emitter_index else replace(emitter, snr_db=MUTED_SNR_DB)
            for index, emitter in enumerate(clean.emitters)
        )
        return render(replace(clean, emitters=emitters))[0]

    noise = render_single_emitter(None)
    emitters = [render_single_emitter(index) - noise for index in range(len(clean.emitters))]
    jammer = jammed - noise - sum(emitters)
    for episode in episodes:
        interval = episode.start_sample, episode.stop_sample
        yield episode.kind, measure_cancellation(spans, interval, rate_hz, jammer, emitters, noise)


def report_null_depth(seeds: Sequence[int]) -> None:
    by_kind = defaultdict(list)
    for seed in seeds:
        for kind, result in measure_scene(site(seed)):
            by_kind[kind].append(result)
    print(f"\n{JNR_DB:g} dB jammers, echo at {ECHO_DB:g} dB, four antennas, three emitters")
    print("                     residual over floor   delay (ms)   SNR lost (dB)")
    print(
        f"kind       jammers   median   worst (dB)        worst   median   under {TARGET_DB:g} dB"
    )
    for kind in JAMMER_KINDS:
        results = by_kind[kind]
        residuals_db = [result.residual_db for result in results]
        losses_db = np.concatenate([result.losses_db for result in results])
        print(
            f"{kind:10} {len(results):7} {np.median(residuals_db):8.1f} {max(residuals_db):12.1f}"
            f" {1e3 * max(result.delay_seconds for result in results):12.0f}"
            f" {np.median(losses_db):8.1f} {np.mean(losses_db < TARGET_DB):12.0%}"
        )
