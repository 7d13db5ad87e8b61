"""Evaluation output: a text table, JSON, and per-frame scores as CSV."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, TextIO

import numpy as np

from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.evaluation.runs import Evaluation, OnRun
from jamdetect.evaluation.scoring import DetectionStatistics, Scorecard
from jamdetect.events import serialize_event
from jamdetect.ground_truth import Episode
from jamdetect.units import format_seconds

# Minimum detection rate at which a JNR counts as reliably detected.
MIN_DETECTION_RATE = 0.9
SCORES_HEADER = "detector,run,sample,samples,score,jammed\n"


def find_lowest_reliable_jnr_db(card: Scorecard) -> float | None:
    """Return the lowest JNR at and above which the rate is at least MIN_DETECTION_RATE, or None."""
    statistics_by_jnr = card.tally(lambda episode: episode.jnr_db)
    lowest_jnr_db = None
    for jnr_db in sorted((level for level in statistics_by_jnr if level is not None), reverse=True):
        if statistics_by_jnr[jnr_db].share < MIN_DETECTION_RATE:
            break
        lowest_jnr_db = jnr_db
    return lowest_jnr_db


def format_table(evaluation: Evaluation, rate_hz: float) -> list[str]:
    """Return the lines of a table of the episodes by kind and JNR, and the totals."""
    card, summary = evaluation.card, evaluation.summary
    lines = [f"{summary.detector} detector; clean reference: {summary.reference}"]
    if card.outcomes:
        lines.append("Episodes called jamming / sent (with an alarm):")
        lines += _align_columns(_make_rows(card, rate_hz))
        total = DetectionStatistics.from_outcomes(card.outcomes)
        lines.append(
            f"Found {total.detected_count} of {total.episode_count}; "
            f"{total.alarmed_count} raised an alarm, "
            f"{total.correct_kind_count} with the correct kind"
        )
    if (lowest_jnr_db := find_lowest_reliable_jnr_db(card)) is not None:
        lines.append(
            f"At least {MIN_DETECTION_RATE:.0%} found at each JNR from {lowest_jnr_db:+g} dB up"
        )
    jamming_count = sum(alarm.jamming for alarm in card.false_alarms)
    lines.append(
        f"False alarms: {len(card.false_alarms)} in "
        f"{format_seconds(summary.judged_samples / rate_hz)} scored"
        + (f", {jamming_count} classified as jamming" if card.false_alarms else "")
    )
    return lines


def to_json_object(evaluation: Evaluation, rate_hz: float) -> dict[str, Any]:
    """Return the totals, each episode with its event's description, and each false alarm."""
    card, summary = evaluation.card, evaluation.summary
    return {
        "detector": summary.detector,
        "rate_hz": rate_hz,
        "judged_samples": summary.judged_samples,
        "found": sum(outcome.is_detected for outcome in card.outcomes),
        "alarmed": sum(outcome.has_alarm for outcome in card.outcomes),
        "missed": len(card.get_missed_episodes()),
        "lowest_reliable_jnr_db": find_lowest_reliable_jnr_db(card),
        "false_alarms": [serialize_event(alarm.end or alarm.start) for alarm in card.false_alarms],
        "episodes": [
            {
                **{
                    name: value
                    for name, value in asdict(outcome.episode).items()
                    if value is not None
                },
                "found": outcome.is_detected,
                "alarms": len(outcome.alarms),
                "delay_samples": outcome.delay_samples,
                "description": outcome.description and serialize_event(outcome.description),
            }
            for outcome in card.outcomes
        ],
    }


def make_score_writer(file: TextIO, detector: str) -> OnRun:
    """Return an `on_run` that writes each scored frame as a CSV row under SCORES_HEADER."""

    def start_run(run_index: int, episodes: Sequence[Episode]) -> Callable[[ScoreBatch], None]:
        starts = np.sort([episode.start_sample for episode in episodes if episode.jamming])
        stops = np.sort([episode.stop_sample for episode in episodes if episode.jamming])

        def write_scores(trace: ScoreBatch) -> None:
            frame_indices, frame_length = (
                np.flatnonzero(~np.isnan(trace.scores)),
                trace.frame_length,
            )
            frame_starts = trace.first_sample + frame_length * frame_indices
            jammed_mask = starts.searchsorted(frame_starts + frame_length) > stops.searchsorted(
                frame_starts, "right"
            )
            rows = zip(
                frame_starts.tolist(),
                trace.scores[frame_indices].tolist(),
                jammed_mask.tolist(),
                strict=True,
            )
            file.writelines(
                f"{detector},{run_index},{frame_start},{frame_length},{score:.6g},{is_jammed:d}\n"
                for frame_start, score, is_jammed in rows
            )

        return write_scores

    return start_run


def _make_rows(card: Scorecard, rate_hz: float) -> list[list[str]]:
    cells = card.tally(lambda episode: (episode.name, episode.jnr_db))
    totals = card.tally(lambda episode: episode.jnr_db)
    levels = sorted(totals, key=lambda level: (level is None, level))

    def format_detections(statistics: DetectionStatistics | None) -> str:
        if statistics is None:
            return ""
        return (
            f"{statistics.detected_count}/{statistics.episode_count} ({statistics.alarmed_count})"
        )

    def format_delay(statistics: DetectionStatistics) -> str:
        delay_samples = statistics.median_delay_samples
        return "-" if delay_samples is None else f"{1e3 * delay_samples / rate_hz:.1f}"

    return [
        ["JNR (dB)", *("?" if level is None else f"{level:+g}" for level in levels)],
        *(
            [kind[:20], *(format_detections(cells.get((kind, level))) for level in levels)]
            for kind in sorted({kind for kind, _ in cells})
        ),
        ["median delay (ms)", *(format_delay(totals[level]) for level in levels)],
    ]


def _align_columns(rows: list[list[str]]) -> list[str]:
    label_width, *cell_widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    width = max(cell_widths) + 2
    return [
        f"  {name:<{label_width}}" + "".join(cell.rjust(width) for cell in cells)
        for name, *cells in rows
    ]
