"""Human-readable formatting of events."""

from jamdetect.events import AffectedChannel, Description, End, Health, Start, Status, Summary
from jamdetect.receiver import MIN_RATE_HZ, Receiver, SweepReceiver
from jamdetect.units import format_count, format_hz, format_seconds

_VERDICT_HINTS = {
    "unchanged": "A jammer that was on from the start would not show: give --train or --profile.",
    "unknown": "Too little could be scored to call it clean: see the health lines.",
}


def describe_receiver(receiver: Receiver) -> str:
    if isinstance(receiver, SweepReceiver):
        low, high = (
            format_hz((receiver.frequency_hz or 0) + sign * receiver.span_hz / 2)
            for sign in (-1, 1)
        )
        return (
            f"power survey, {low} to {high} in {format_count(receiver.bin_count, 'bin')}, "
            f"every {format_seconds(1 / receiver.rate_hz)}"
        )
    frequency_text = (
        "" if receiver.frequency_hz is None else f" at {format_hz(receiver.frequency_hz)}"
    )
    rate_text = format_hz(receiver.rate_hz, "S/s")
    return f"{format_count(receiver.antennas, 'antenna')}, {rate_text}{frequency_text}"


def format_event_line(event: Start | Description | Health | Status, rate_hz: float) -> str:
    """Return an event as its time, its type and its details."""
    if isinstance(event, Start):
        delay = format_seconds((event.alarm_sample - event.sample) / rate_hz)
        name, text = event.event, f"#{event.id} alarm raised after {delay}"
    elif isinstance(event, Description):
        name = "end" if isinstance(event, End) else "update"
        text = f"#{event.id} {describe_event(event, rate_hz)}"
    elif isinstance(event, Health):
        problem = event.problem.replace("_", " ") + (" is over" if event.over else "")
        name, text = event.event, f"{problem}: {event.detail}" if event.detail else problem
    else:
        name, text = event.event, _format_status(event)
    return f"{event.sample / rate_hz:10.4f} s  {name:<6}  {text}"


def describe_event(event: Description, rate_hz: float) -> str:
    """Return an event's kind, measurements, harm, reason and source."""
    if event.fault is not None:
        label = f"receiver fault ({event.fault.replace('_', ' ')})"
    elif event.kind == "transmitter":
        label = "unfamiliar transmitter" + (", counted as jamming" if event.jamming else "")
    else:
        label = f"JAMMING, {event.kind}" if event.jamming else f"{event.kind}, not jamming"
    duration = format_seconds((event.sample - event.start_sample) / rate_hz)
    parts = [label, duration if isinstance(event, End) else f"{duration} so far"]
    if event.jnr_db is not None:
        parts.append(f"JNR {event.jnr_db:+.1f} dB")
    if band := describe_band(event, rate_hz):
        parts.append(band)
    parts += describe_waveform(event)
    if event.bearings or event.bearing_note:
        parts.append(f"{'bearing' if event.bearings else 'no bearing:'} {describe_bearings(event)}")
    sections = [", ".join(parts), describe_harm(event, rate_hz)]
    if event.reason and event.fault is None:
        sections.append(f"reason: {event.reason}")
    if event.source_id:
        sections.append(f"source {event.source_id}")
    return "; ".join(filter(None, sections))


def describe_band(event: Description, rate_hz: float) -> str:
    """Return an event's band edges: absolute, or as signed offsets if the center is unknown."""
    if event.low_hz is None or event.high_hz is None:
        return ""
    if event.frequency_hz is None:
        return " to ".join(map(_format_offset, (event.low_hz, event.high_hz)))
    # Band edges are accurate to about 1/1000 of the sample rate.
    digit_count = 4 - len(str(int(rate_hz)))
    edges_hz = {round(event.frequency_hz + hz, digit_count) for hz in (event.low_hz, event.high_hz)}
    return " to ".join(format_hz(edge_hz, digits=9) for edge_hz in sorted(edges_hz))


def describe_waveform(event: Description) -> list[str]:
    """Return a phrase for each of the period, the sweep rate and the duty cycle that applies."""
    parts = []
    if event.period_seconds:
        parts.append(f"period {format_seconds(event.period_seconds)}")
    if event.sweep_rate_hz_per_second:
        parts.append(f"sweep rate {format_hz(event.sweep_rate_hz_per_second, 'Hz/s', 3)}")
    if event.duty_cycle is not None:
        parts.append(f"duty cycle {event.duty_cycle:.0%}")
    return parts


def describe_harm(event: Description, rate_hz: float, max_channel_count: int = 1) -> str:
    """Return the severity, and the loss in the `max_channel_count` channels that suffer most."""
    if not event.affected:
        return "no channel in use is affected" if event.severity == "none" else ""
    channels = sorted(event.affected, key=lambda each: -each.sinr_loss_db * each.time_fraction)
    parts = [
        f"{_format_channel(channel, event.frequency_hz, rate_hz)} lost "
        f"{channel.sinr_loss_db:.0f} dB of SINR for {channel.time_fraction:.0%} of the time"
        for channel in channels[:max_channel_count]
    ]
    if omitted_count := len(channels) - len(parts):
        parts.append(f"{format_count(omitted_count, 'more channel')} affected")
    return ": ".join(filter(None, [event.severity, ", ".join(parts)]))


def format_frequency(offset_hz: float, center_hz: float | None, rate_hz: float) -> str:
    """Return an absolute frequency to about 1% of `rate_hz`, or the offset without `center_hz`.

    >>> format_frequency(301e3, 868e6, 1e6), format_frequency(301e3, None, 1e6)
    ('868.30 MHz', '+301 kHz')
    """
    if center_hz is None:
        return _format_offset(offset_hz)
    # A rate below that of any IQ is a survey's sweep rate, which says nothing of its resolution.
    digit_count = 3 if rate_hz < MIN_RATE_HZ else max(9 - len(str(int(rate_hz))), 0)
    return f"{(center_hz + offset_hz) / 1e6:.{digit_count}f} MHz"


def _format_channel(channel: AffectedChannel, center_hz: float | None, rate_hz: float) -> str:
    if abs(channel.high_hz - channel.low_hz - round(rate_hz)) <= 1:
        return "the whole band"
    return format_frequency((channel.low_hz + channel.high_hz) / 2, center_hz, rate_hz)


def _format_offset(offset_hz: float) -> str:
    return ("+" if offset_hz > 0 else "") + format_hz(round(offset_hz), digits=4)


def describe_bearings(event: Description) -> str:
    """Return each bearing with its error and its aliases, then the `bearing_note`."""
    descriptions = [
        " or ".join(f"{deg:.1f}°" for deg in (bearing.deg, *bearing.aliases_deg))
        + f" ± {bearing.error_deg:.1f}°"
        for bearing in event.bearings
    ]
    return "; ".join(filter(None, [" and ".join(descriptions), event.bearing_note]))


def _format_status(status: Status) -> str:
    parts: list[str] = [status.state]
    if status.floor_dbfs is not None:
        parts.append(f"floor {status.floor_dbfs:.1f} dBFS")
    if status.score is not None:
        parts.append(f"score {status.score:.2f} of the threshold")
    parts.append(
        f"{format_count(status.gaps, 'gap')}, {format_count(status.dropped_samples, 'sample')} lost"
    )
    return ", ".join(parts)


def format_summary_lines(summary: Summary, rate_hz: float) -> list[str]:
    """Return the verdict line, then the lines with its supporting figures."""
    event_counts = [
        format_count(count, noun)
        for count, noun in (
            (summary.jamming_events, "jamming event"),
            (summary.unfamiliar_events, "unfamiliar transmission"),
        )
        if count
    ]
    scored, total = (
        format_seconds(count / rate_hz) for count in (summary.judged_samples, summary.samples)
    )
    lines = [
        f"Verdict: {summary.verdict}" + (f" ({', '.join(event_counts)})" if event_counts else ""),
        f"Reference: {summary.reference}",
        f"Scored: {scored} of {total}, by the {summary.detector} detector",
    ]
    if summary.peak_score is not None:
        lines.append(f"Highest score: {summary.peak_score:,.2f} times the threshold")
    if summary.verdict in _VERDICT_HINTS:
        lines.append(_VERDICT_HINTS[summary.verdict])
    return lines
