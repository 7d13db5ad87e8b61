// One event: its close-up, its facts, its clip, and its source's other visits.

import { renderAcknowledgeButton, renderNoteButton, renderSourceButtons } from "../actions.js";
import { fetchJson, makeRoute } from "../api.js";
import * as components from "../components.js";
import { formatPercent, html } from "../dom.js";
import * as format from "../format.js";

const { a, div, h1, img, p, section, span, strong } = html;
const { renderFacts, renderPanel, renderPlaceholder } = components;
const { isKnown } = format;
const VISIT_COUNT = 8;

export function createEventView({ key }) {
  const path = `api/events/${encodeURIComponent(key)}`;
  // The station is asked for its clip, which must not delay the rest.
  let clip = null;
  return {
    isLive: true,
    refreshMs: 3000,
    async loadData() {
      const event = await fetchJson(path);
      fetchJson(`${path}/clip`).catch((error) => ({ error })).then((result) => (clip = result));
      const filter = { station: event.station, source: event.source_id, limit: VISIT_COUNT };
      return { event, visits: event.source_id && (await fetchJson("api/events", filter)) };
    },
    render: (data) => data && renderEvent(data.event, data.visits, renderClip(data.event, clip, path), path),
  };
}

function renderEvent(event, visits, clipElement, path) {
  const title = `${event.jamming ? "Jamming" : event.kind ? "Not jamming" : "Unclassified"}: ${format.formatKind(event)}`;
  return [
    section({ class: `hero muted-hero ${components.getEventTone(event)}` },
      div(h1(title), p(event.reason)),
      div({ class: "identity" },
        strong(a({ href: makeRoute("now", { station: event.station }) }, event.station)),
        span(format.formatTime(event.start_time)))),
    div({ class: "buttons" },
      renderAcknowledgeButton(event), renderNoteButton(event), renderSourceButtons(event, !event.jamming),
      event.jamming && a({ class: "button", href: makeRoute("map", { key: event.key }) }, "Show on map"), clipElement),
    event.note && p({ class: "notice note" }, event.note),
    div({ class: "columns" },
      div({ class: "stack" },
        renderPanel("Close-up", null, event.close_up
          ? renderCloseUp(event, path)
          : renderPlaceholder("This event has no close-up.")),
        event.affected?.length > 0 && renderPanel("Affected channels", null, renderAffected(event))),
      renderPanel("Facts", null, renderEventFacts(event), components.renderCompass(event))),
    visits?.total > 1 && renderPanel(`This source has ${format.formatCount(visits.total, "visit")}`,
      components.renderSourceLink(event), components.renderEventTable(visits.events, false)),
  ];
}

function renderClip(event, clip, path) {
  if (!clip?.files?.length) {
    return clip && span({ class: "muted" }, clip.error ? `No clip: ${clip.error.message}` : event.open ? "No clip yet" : "No clip");
  }
  const sizeBytes = clip.files.reduce((sum, file) => sum + file.size_bytes, 0);
  return a({ class: "button primary", href: `${path}/clip.sigmf`, download: true },
    `Download clip (${format.formatHz(sizeBytes, "B", 2)})`);
}

function renderCloseUp(event, path) {
  const { offset_seconds: offsetSeconds, duration_seconds: durationSeconds, rate_hz: rateHz } = event.close_up;
  const ticks = format.computeTicks(offsetSeconds + 0.04 * durationSeconds, offsetSeconds + 0.96 * durationSeconds, 7);
  return [
    div({ class: "plot close-up" },
      img({ src: `${path}/close-up.png`, alt: "Spectrogram of the event" }),
      [0.1, 0.5, 0.9].map((top) => span({ class: "tick", style: `top: ${formatPercent(top)}` },
        format.formatFrequency((0.5 - top) * rateHz, event.frequency_hz)))),
    div({ class: "axis" }, ticks.map((seconds) =>
      span({ style: `left: ${formatPercent((seconds - offsetSeconds) / durationSeconds)}` },
        seconds ? `${seconds < 0 ? "−" : ""}${format.formatDuration(Math.abs(seconds))}` : "onset"))),
    p({ class: "muted" }, `The first antenna. The colors span ${Math.round(event.close_up.range_db)} dB.`),
  ];
}

function renderAffected(event) {
  return components.renderTable({
    Channel: (channel) => format.formatBand({ ...channel, frequency_hz: event.frequency_hz }),
    "SINR loss": (channel) => format.formatDecibels(channel.sinr_loss_db),
    "Of the time": (channel) => `${Math.round(100 * channel.time_fraction)}%`,
  }, event.affected, "compact");
}

function renderEventFacts(event) {
  const end = event.interrupted ? "unknown: the station stopped reporting" : format.formatTime(event.time);
  return renderFacts({
    Start: format.formatTime(event.start_time),
    End: event.open ? "still open" : end,
    Duration: components.formatEventDuration(event),
    Harm: components.renderSeverity(event),
    Band: format.formatBand(event),
    JNR: format.formatDecibels(event.jnr_db),
    "Peak JNR": format.formatDecibels(event.peak_jnr_db),
    Period: format.formatDuration(event.period_seconds),
    "Sweep rate": event.sweep_rate_hz_per_second && format.formatHz(event.sweep_rate_hz_per_second, "Hz/s", 3),
    "Duty cycle": isKnown(event.duty_cycle) && `${Math.round(100 * event.duty_cycle)}%`,
    Source: event.source_id && [components.renderSourceLink(event), event.accepted && " (accepted)"],
    Acknowledged: event.acknowledged ? "yes" : "no",
    Position: isKnown(event.error_m) && `${format.formatPosition(event)} ± ${format.formatMeters(event.error_m)}`,
    Bearing: [format.formatBearing(event, true), event.bearing_note].filter(Boolean).join("; "),
  });
}
