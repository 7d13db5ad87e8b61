"""`jamdetect history`: list and summarize event logs."""

import json
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from jamdetect.cli.options import PATH, force_option
from jamdetect.cli.paths import check_run_paths
from jamdetect.console import is_stdout_closed, print_line, print_note, write_text
from jamdetect.errors import InputError
from jamdetect.files import atomic_write, check_writable
from jamdetect.units import format_count

MAX_LISTED_SOURCES = 10


@click.command(short_help="List and summarize the events in logs.")
@click.argument("logs", metavar="LOG...", type=PATH, nargs=-1, required=True)
@click.option("--since", metavar="TIME", help="A UTC date or time, or an age such as 7d or 12h.")
@click.option("--until", metavar="TIME", help="The end of the period, in the same forms.")
@click.option("--station", metavar="NAME", help="Only this station.")
@click.option("--band", metavar="LOW:HIGH", help="Only events that overlap these frequencies.")
@click.option("--kind", metavar="KIND,...", help="Only these kinds, such as chirp,noise.")
@click.option("--severity", metavar="SEVERITY,...", help="Any of none, degraded and denied.")
@click.option("--source", metavar="ID", help="Only the events with this source_id.")
@click.option("--jamming", "is_jamming_only", is_flag=True, help="Only jamming.")
@click.option("--json", "as_json", is_flag=True, help="Print each event, then a summary, as JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the events as CSV.")
@click.option("--report", type=PATH, metavar="PAGE.html", help="Write a report on the period.")
@click.option("--timezone", metavar="NAME", help="For jamming by weekday and hour.  [default: UTC]")
@force_option
def history(
    logs: tuple[Path, ...],
    is_jamming_only: bool,
    as_json: bool,
    as_csv: bool,
    report: Path | None,
    timezone: str | None,
    force: bool,
    **filter_options: str | None,
) -> None:
    """List and summarize the events in the logs of `monitor`, `fuse` or the event_sink block.

    Logs may be gzipped, and may overlap.

    \b
    Examples:
      jamdetect history events.jsonl --since 7d --jamming
      jamdetect history events.jsonl* --kind chirp --csv > chirps.csv
      jamdetect history events.jsonl --since 2030-01-01 --until 2030-02-01 --report january.html
    """
    from jamdetect.history import queries
    from jamdetect.history.csv_export import iter_csv_chunks
    from jamdetect.history.event_filter import parse_filter, parse_timezone
    from jamdetect.history.period_report import render_period_report
    from jamdetect.history.store import History
    from jamdetect.history.summary import compute_summary

    if as_json and as_csv:
        raise InputError("give --json or --csv, not both")
    event_filter = parse_filter(filter_options | {"jamming": "true" * is_jamming_only})
    zone = parse_timezone(timezone)
    check_run_paths({"--report": report}, {"LOG": logs})
    if report is not None:
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report must end in .html, got {report}")
        check_writable(report, force)
    with closing(History()) as store:
        import_logs(store, logs)
        if report is not None:
            with atomic_write(report) as temporary_path:
                temporary_path.write_bytes(render_period_report(store, event_filter, zone))
            print_line(f"Wrote {report}", err=True)
        events = queries.iter_events(store, event_filter)
        summary = compute_summary(store, event_filter, zone)
        if as_csv:
            _write_chunks(iter_csv_chunks(events))
        elif as_json:
            _write_chunks(f"{json.dumps(event)}\n" for event in events)
            print_line(json.dumps({"event": "summary", **summary}))
        else:
            _print_events(events if report is None else ())
            _print_summary(
                summary, queries.list_sources(store, event_filter, MAX_LISTED_SOURCES, 0)
            )


def import_logs(store: Any, paths: Iterable[Path]) -> None:
    """Add the logs to the History `store`, with a note for each that has invalid lines."""
    from jamdetect.history.log_reader import import_log

    for path in paths:
        statistics = import_log(store, path)
        if statistics.invalid_count:
            lines = format_count(statistics.invalid_count, "invalid line")
            print_note(f"{path}: skipped {lines} (first: {statistics.first_error})")


def _write_chunks(chunks: Iterable[str]) -> None:
    for chunk in chunks:
        write_text(chunk)
        if is_stdout_closed():
            return


def _print_events(events: Iterable[dict[str, Any]]) -> None:
    from jamdetect.history import formatting

    for event in events:
        duration_seconds = event.get("duration_seconds")
        details = [
            ("JAMMING, " if event.get("jamming") else "") + formatting.format_kind(event),
            "" if duration_seconds is None else formatting.format_duration(duration_seconds),
            "no end logged" if event["event"] != "end" else "",
            _add_label("JNR", formatting.format_level(event)),
            formatting.format_band(event),
            _add_label("bearing", formatting.format_bearing(event)),
            _add_label("harm", formatting.format_harm(event)),
            _add_label("source", formatting.format_source(event)),
        ]
        print_line(
            f"{formatting.format_time(event.get('start_time'))}  {event['station']}  "
            f"#{event['id']} {', '.join(filter(None, details))}",
            color="red" if event.get("jamming") else None,
        )
        if is_stdout_closed():
            return


def _print_summary(summary: dict[str, Any], sources: dict[str, Any]) -> None:
    from jamdetect.history.formatting import (
        format_availability,
        format_duration,
        format_kind,
        format_time,
    )

    period = f" from {format_time(summary['since'])} to {format_time(summary['until'])} UTC"
    print_line(
        f"{format_count(summary['events'], 'event')}, {summary['jamming_events']:,} jamming"
        + (period if summary["period_seconds"] else "")
    )
    for label, counts in ("Kinds", summary["kinds"]), ("Harm", summary["severities"]):
        if counts:
            print_line(f"  {label}: {', '.join(f'{n:,} {name}' for name, n in counts.items())}")
    for station in summary["stations"] if summary["period_seconds"] else ():
        print_line(
            f"  {station['station']}: monitored {format_duration(station['monitored_seconds'])}, "
            f"jammed {format_duration(station['jammed_seconds'])}, "
            f"availability {format_availability(station.get('availability'))}"
        )
    for source in sources["sources"]:
        last_event = source["last_event"]
        print_line(
            f"  Source {source['source_id']} at {source['station']}: {format_kind(last_event)}, "
            f"{format_count(source['events'], 'visit')}, "
            f"last at {format_time(last_event.get('start_time'))}"
        )
    if omitted_count := sources["total"] - len(sources["sources"]):
        print_line(f"  and {format_count(omitted_count, 'earlier source')}")


def _add_label(label: str, text: str) -> str:
    return text and f"{label} {text}"
