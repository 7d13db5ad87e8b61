// One station's present state.

import { renderAcknowledgeButton, renderRetrainButton, renderSourceButtons } from "../actions.js";
import { fetchJson, makeRoute } from "../api.js";
import * as components from "../components.js";
import { formatPercent, html } from "../dom.js";
import * as format from "../format.js";
import { Waterfall } from "../waterfall.js";

const { a, article, div, h1, h3, i, p, section, span, strong } = html;
const { STATES, renderBadge, renderFacts, renderPanel, renderPlaceholder, renderTable } = components;
const RECENT_EVENT_COUNT = 6;
const RECENT_HEALTH_COUNT = 3;
const HISTORY_REFRESH_MS = 2000;
const SINR_BAR_RANGE_DB = 40;
// The SINR that the harm estimate takes a link to need.
const REQUIRED_SINR_DB = 10.5;

export function createNowView(parameters) {
  const name = parameters.station;
  const waterfall = new Waterfall();
  let history = { events: [], health: [], loadTime: -Infinity };
  const findStation = (live) => live.stations.find(({ station }) => station === name);
  return {
    isLive: true,
    refreshMs: 250,
    async loadData(hasChanged) {
      await waterfall.loadRows(name);
      const signature = waterfall.eventSignature;
      if (hasChanged || signature !== history.signature || performance.now() > history.loadTime + HISTORY_REFRESH_MS) {
        const [{ events }, health] = await Promise.all([
          fetchJson("api/events", { station: name, limit: RECENT_EVENT_COUNT }),
          fetchJson("api/health", { station: name, since: "24h", limit: RECENT_HEALTH_COUNT }),
        ]);
        history = { events, health: health.events, signature, loadTime: performance.now() };
      }
    },
    render(_, live) {
      const station = findStation(live);
      return station ? renderStation(station, waterfall, history) : null;
    },
    drawCanvases(main, live) {
      const station = findStation(live);
      main.querySelectorAll("canvas").forEach((canvas, index) =>
        waterfall.drawBand(canvas, station.bands[index], format.parseTime(station.time)));
    },
  };
}

function renderStation(station, waterfall, history) {
  const nowSeconds = format.parseTime(station.time);
  const historyLink = a({ href: makeRoute("history", { station: station.station }) }, "All history");
  return [
    renderHero(station),
    station.time && div({ class: "columns live" },
      div({ class: "stack" }, station.role === "fuser" ? renderCrowd(station) : [
        div({ class: station.bands.length > 1 ? "stack bands" : "stack" },
          station.bands.map((band) => renderBand(band, station, waterfall, nowSeconds))),
        renderChannels(station),
      ]),
      div({ class: "stack" },
        renderPanel("Open events", null, station.open_events.length
          ? station.open_events.map((event) => renderOpenEvent(event, nowSeconds))
          : renderPlaceholder("None.")),
        renderHealth(station, history.health))),
    renderPanel("Recent events", historyLink, history.events.length
      ? components.renderEventTable(history.events, false)
      : renderPlaceholder("No event has been recorded.")),
  ];
}

function renderHero(station) {
  const [title, explanation] = STATES[station.state];
  const jammingEvents = station.open_events.filter((event) => event.jamming);
  const detail = station.state === "jammed" && jammingEvents.length > 0 && describeJamming(jammingEvents);
  const lastSeenText = !station.time && station.last_seen
    && ` It ${station.stopped ? "was stopped" : "last reported"} at ${format.formatTime(station.last_seen)}.`;
  return section({ class: `hero ${station.state}` },
    div(h1({ id: "state" }, title), p(detail || explanation, lastSeenText)),
    div({ class: "identity" }, strong(station.station), station.time && span(format.formatTime(station.time))));
}

function describeJamming(events) {
  const [event] = events.toSorted((first, second) => (second.jnr_db ?? -99) - (first.jnr_db ?? -99));
  const harm = { denied: "denies", degraded: "degrades", none: "misses" }[event.severity];
  const parts = [
    `A ${event.kind && event.kind !== "other" ? `${event.kind} ` : ""}jammer`,
    format.isKnown(event.bearing_deg) && `at ${format.formatBearing(event)}`,
    harm ? `${harm} the traffic` : "is on",
  ];
  return `${parts.filter(Boolean).join(" ")}.${events.length > 1 ? ` It is the strongest of ${events.length}.` : ""}`;
}

function renderBand(band, station, waterfall, nowSeconds) {
  const title = format.isKnown(band.frequency_hz) ? format.formatHz(band.frequency_hz) : "Spectrum";
  const ageSeconds = nowSeconds - format.parseTime(band.time);
  const details = [
    format.formatHz(band.rate_hz, "S/s"),
    format.isKnown(band.floor_dbfs) && `floor ${format.formatDecibels(band.floor_dbfs, "dBFS")}`,
    station.bands.length > 1 && band.time && (ageSeconds < 0.5 ? "tuned" : `${Math.ceil(ageSeconds)} s ago`),
  ];
  return renderPanel(
    [title, " ", station.bands.length > 1 && components.renderStateBadge(band.state)],
    span({ class: "muted" }, details.filter(Boolean).join(" · ")),
    waterfall.renderBand(band, nowSeconds));
}

function renderOpenEvent(event, nowSeconds) {
  const durationSeconds = Math.max(nowSeconds - format.parseTime(event.start_time ?? event.time), 0);
  return article({ class: `open-event ${components.getEventTone(event)}` },
    h3(components.renderEventLink(event, format.formatKind(event)),
      span({ class: "muted" }, ` for ${format.formatDuration(Math.round(durationSeconds))}`)),
    components.renderCompass(event),
    renderFacts({
      Harm: components.renderSeverity(event),
      JNR: format.formatDecibels(event.jnr_db),
      Band: format.formatBand(event),
      Bearing: format.formatBearing(event),
      Position: format.formatPosition(event),
      Source: components.renderSourceLink(event),
    }),
    event.reason && p({ class: "muted" }, event.reason),
    event.key && div({ class: "buttons" },
      renderAcknowledgeButton(event), renderSourceButtons(event, !event.jamming)));
}

function renderChannels(station) {
  const channels = station.bands.flatMap((band) =>
    (band.channels ?? []).map((channel) => ({ ...channel, centerHz: band.frequency_hz })));
  const renderSinr = ({ snr_db: snrDb, sinr_db: sinrDb, sinr_loss_db: lossDb }) => {
    if (!format.isKnown(sinrDb)) return lossDb ? `no traffic, −${Math.round(lossDb)} dB` : "no traffic";
    const tone = !lossDb ? "clean" : sinrDb < REQUIRED_SINR_DB ? "jammed" : "unfamiliar";
    const getWidth = (db) => `width: ${formatPercent(Math.min(Math.max(db / SINR_BAR_RANGE_DB, 0.02), 1))}`;
    return span({ class: `meter ${tone}`, title: `${format.formatDecibels(snrDb)} without interference` },
      span(i({ class: "usual", style: getWidth(snrDb) }), i({ style: getWidth(sinrDb) })),
      format.formatDecibels(sinrDb));
  };
  return renderPanel("Channels in use", null, channels.length
    ? renderTable({
      Center: (channel) => format.formatFrequency((channel.low_hz + channel.high_hz) / 2, channel.centerHz),
      Width: (channel) => format.formatHz(channel.high_hz - channel.low_hz, "Hz", 2),
      "Usual SNR": (channel) => format.formatDecibels(channel.snr_db),
      SINR: renderSinr,
    }, channels, "compact")
    : renderPlaceholder("No traffic has been learned."));
}

function renderHealth(station, recentEvents) {
  const isMonitor = station.role === "monitor";
  const renderProblem = (event) =>
    p({ class: "notice blind" }, strong(format.formatIdentifier(event.problem)), " ", event.detail);
  const renderRecentEvent = (event) =>
    p({ class: "muted", title: event.detail }, `${format.formatTime(event.time).slice(11)} `,
      format.formatIdentifier(event.problem), event.over && " is over");
  return renderPanel(isMonitor ? "Receiver health" : "Health", isMonitor && renderRetrainButton(station),
    station.problems.map(renderProblem),
    renderFacts({
      Problems: !station.problems.length && "none",
      Score: format.isKnown(station.score) && `${station.score.toFixed(2)} (alarm at 1)`,
      Antennas: station.antennas,
      Gaps: format.isKnown(station.gaps)
        && `${station.gaps}, ${format.formatCount(station.dropped_samples ?? 0, "sample")} lost`,
      Position: format.formatPosition(station.position),
      Started: format.formatTime(station.run),
      "Last 24 h": recentEvents.length > 0 && recentEvents.map(renderRecentEvent),
    }));
}

function renderCrowd({ sensors = [], verdict }) {
  const tones = { distrusted: "jammed", missing: "training", trusted: "clean" };
  const renderGroup = (state) => {
    const group = sensors.filter((sensor) => sensor.state === state);
    return group.length > 0 && [
      h3(`${group.length} ${state}`),
      div({ class: "buttons sensors" }, group.map((sensor) => renderBadge(tones[state], sensor.name))),
    ];
  };
  return renderPanel("Crowd", verdict && span({ class: "muted" }, `round ${verdict.round}: ${verdict.state}`),
    sensors.length ? Object.keys(tones).map(renderGroup) : renderPlaceholder("No sensor has reported."));
}
