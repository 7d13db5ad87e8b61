"""Writes a run's report as an HTML page or a PNG."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from jamdetect.errors import InputError
from jamdetect.events import Event
from jamdetect.files import check_writable
from jamdetect.recordings import Recording
from jamdetect.report.event_selection import EventSelection
from jamdetect.report.scores import ScoreCollector
from jamdetect.report.spectrogram import RecordingSpectrograms
from jamdetect.report.stream import StreamCollector
from jamdetect.report.survey import SurveyCollector
from jamdetect.text import describe_receiver, format_summary_lines

PAGE_SUFFIXES = (".html", ".htm")
# Card count above which the close-ups are small, which keeps a page under 5 MB.
MAX_LARGE_CLOSE_UPS = 150
# SigMF fields that the page shows, from the global object or the first capture.
METADATA_LABELS = {
    "core:datetime": "Recorded",
    "core:description": "Description",
    "core:hw": "Hardware",
    "core:author": "Author",
}


def check_report_path(path: Path, overwrite: bool = False) -> None:
    """Raise `InputError` if `path` is not a valid report path. Call it before the run."""
    if path.suffix.lower() not in (*PAGE_SUFFIXES, ".png"):
        raise InputError(f"the report's path must end in .html or .png, got {path}")
    check_writable(path, overwrite)


def write_report(
    path: Path,
    source: Recording | StreamCollector | SurveyCollector,
    events: Iterable[Event] = (),
    scores: ScoreCollector | None = None,
) -> None:
    """Write the HTML page, or only the overview for a `.png` path. An existing file is replaced.

    `events` must include the `Summary`. It is ignored if `source` is a collector, which holds
    its own events.
    """
    from jamdetect.report.cards import group_by_source, make_card
    from jamdetect.report.figures import render_data_uri, save_png
    from jamdetect.report.overview import Overview
    from jamdetect.report.page import write_page
    from jamdetect.report.polar import draw_bearings

    check_report_path(path, overwrite=True)
    spectrograms: RecordingSpectrograms | StreamCollector | SurveyCollector
    if isinstance(source, SurveyCollector):
        spectrograms, selection = source, source.event_selection
        name, notes = source.name, source.notes
        metadata = {"Recorded": f"{source.start_time:%Y-%m-%d %H:%M:%S}, local time"}
    elif isinstance(source, StreamCollector):
        spectrograms, selection, name, notes, metadata = (
            source,
            source.event_selection,
            source.name,
            [],
            {},
        )
    elif source.samples is None:
        raise InputError("source is a pipe, which is not seekable: pass a StreamCollector")
    else:
        spectrograms, selection = (
            RecordingSpectrograms(source, source.samples),
            EventSelection(events),
        )
        # The directory is of no use to a reader, and may disclose private information.
        name, notes, metadata = (
            PurePath(source.name).name,
            source.notes,
            _select_metadata(source.metadata),
        )
    receiver, summary = source.receiver, selection.summary
    if summary is None:
        raise InputError("events must include a Summary: finish the run before writing its report")
    overview = Overview(
        receiver, spectrograms.compute_overview(), scores or ScoreCollector(), selection, summary
    )
    verdict = format_summary_lines(summary, receiver.rate_hz)[0]
    if path.suffix.lower() not in PAGE_SUFFIXES:
        save_png(overview.draw_figure(title=f"{verdict} in {name[:60]}"), path)
        return
    ends = [
        replace(end, frequency_hz=end.frequency_hz or overview.center_hz) for end in selection.ends
    ]
    groups = group_by_source(ends)
    is_small = len(groups) > MAX_LARGE_CLOSE_UPS
    write_page(
        path,
        "report.html",
        name=name,
        verdict=verdict,
        summary=summary,
        rate_hz=receiver.rate_hz,
        details={"Receiver": describe_receiver(receiver), **metadata},
        notes=notes,
        is_survey=isinstance(source, SurveyCollector),
        selection=selection,
        shown_event_count=len(ends),
        wide_uri=render_data_uri(overview.draw_figure()),
        narrow_uri=render_data_uri(overview.draw_figure(is_narrow=True)),
        polar_uri=render_data_uri(draw_bearings(ends))
        if any(end.bearings for end in ends)
        else None,
        cards=[
            make_card(group, receiver.rate_hz, spectrograms.compute_close_up(group[0]), is_small)
            for group in groups
        ],
    )


def _select_metadata(metadata: Mapping[str, Any]) -> dict[str, str]:
    fields = {**metadata.get("global", {}), **(metadata.get("captures") or [{}])[0]}
    return {label: str(fields[key]) for key, label in METADATA_LABELS.items() if fields.get(key)}
