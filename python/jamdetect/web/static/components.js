// Elements that several views share.

import { makeRoute } from "./api.js";
import { html, svg } from "./dom.js";
import * as format from "./format.js";

const { a, dd, div, dl, dt, h2, nav, p, section, span, table, tbody, td, th, thead, tr } = html;
export const PAGE_SIZE = 25;
const MIN_WEDGE_DEG = 3;

/** The title and the explanation of each state, the most urgent first. */
export const STATES = {
  jammed: ["Jammed", "Jamming is on now."],
  lost: ["No connection", "This page cannot reach its server, so the state is unknown."],
  silent: ["Silent", "The station does not report, so the state is unknown."],
  blind: ["Blind", "A fault prevents detection."],
  alarm: ["Alarm", "A new signal is being classified."],
  unfamiliar: ["Unfamiliar signal", "A new signal is on. It is not jamming."],
  training: ["Training", "It is learning the band, and detects nothing yet."],
  unchanged: ["Unchanged", "Nothing new is on, but the reference was never declared clean."],
  clean: ["Clean", "Only known signals are on."],
};

export const renderBadge = (tone, text) => span({ class: `badge ${tone}` }, text);
export const renderStateBadge = (state) => renderBadge(state, STATES[state][0]);
export const renderPlaceholder = (text) => p({ class: "placeholder" }, text);
export const getEventTone = (event) => (event.jamming ? "jammed" : "unfamiliar");

export function renderPanel(title, controls, ...content) {
  const heading = div({ class: "heading" }, h2(title), div({ class: "buttons" }, controls));
  return section({ class: "panel" }, heading, content);
}

/** Renders the entries of `facts` that have a value. */
export function renderFacts(facts) {
  const entries = Object.entries(facts).filter(([, value]) => value || value === 0);
  return dl(entries.map(([name, value]) => [dt(name), dd(value)]));
}

/** `columns` maps each title to the function that renders a row's cell. Phones get cards. */
export function renderTable(columns, rows, className = "cards") {
  const entries = Object.entries(columns).filter(([, renderCell]) => renderCell);
  const renderRow = (row) =>
    tr(entries.map(([title, renderCell]) => td({ "data-title": title }, [renderCell(row)])));
  return table({ class: className },
    thead(tr(entries.map(([title]) => th(title)))),
    tbody(rows.map(renderRow)));
}

export function renderPager(viewName, parameters, total) {
  const offset = Number(parameters.offset ?? 0);
  const renderLink = (text, newOffset) =>
    a({ class: "button", href: makeRoute(viewName, { ...parameters, offset: newOffset }) }, text);
  if (total <= PAGE_SIZE && !offset) return null;
  return nav({ class: "buttons pager" },
    span(`${offset + 1}–${Math.min(offset + PAGE_SIZE, total)} of ${total.toLocaleString("en")}`),
    offset > 0 && renderLink("Newer", Math.max(offset - PAGE_SIZE, 0)),
    offset + PAGE_SIZE < total && renderLink("Older", offset + PAGE_SIZE));
}

export function renderEventLink(event, ...content) {
  return a({ href: event.key && makeRoute("event", { key: event.key }) }, content);
}

export function renderSourceLink(source) {
  if (!source.source_id) return null;
  const href = makeRoute("history", { station: source.station, source: source.source_id, period: "all" });
  return a({ href }, format.formatSource(source));
}

export function renderSeverity(event) {
  if (!event.severity) return null;
  const lossesDb = (event.affected ?? []).map((channel) => channel.sinr_loss_db);
  const lossText = lossesDb.length ? ` −${Math.round(Math.max(...lossesDb))} dB` : "";
  return span({ class: `severity ${event.severity}` }, event.severity + lossText);
}

export function formatEventDuration(event) {
  const text = format.formatDuration(event.duration_seconds);
  return text && (event.interrupted ? `≥ ${text}` : text);
}

export function renderEventTable(events, hasStationColumn) {
  const hasBearings = events.some((event) => format.isKnown(event.bearing_deg));
  const renderStatus = (event) => [
    event.open && span({ class: "severity denied" }, "on now "),
    event.acknowledged ? "✓ acknowledged" : event.jamming && !event.open && "new",
  ];
  return renderTable({
    Start: (event) => renderEventLink(event, format.formatTime(event.start_time)),
    Kind: (event) => renderBadge(getEventTone(event), format.formatKind(event)),
    Station: hasStationColumn && ((event) => event.station),
    Duration: formatEventDuration,
    Band: format.formatBand,
    JNR: (event) => format.formatDecibels(event.jnr_db),
    Harm: renderSeverity,
    Bearing: hasBearings && ((event) => format.formatBearing(event)),
    Source: renderSourceLink,
    Status: renderStatus,
  }, events);
}

export function renderHealthTable(events, hasStationColumn) {
  return renderTable({
    Time: (event) => format.formatTime(event.time),
    Problem: (event) => format.formatIdentifier(event.problem) + (event.over ? " is over" : ""),
    Station: hasStationColumn && ((event) => event.station),
    Detail: (event) => event.detail && span({ class: "wrap" }, event.detail),
  }, events);
}

/** Draws the bearing with its error, and its aliases more faintly. */
export function renderCompass(event) {
  const azimuths = format.getAzimuths(event);
  if (!azimuths.length) return null;
  const halfAngle = (Math.min(Math.max(event.bearing_error_deg ?? 0, MIN_WEDGE_DEG), 89) * Math.PI) / 180;
  const [x, y] = [40 * Math.sin(halfAngle), -40 * Math.cos(halfAngle)];
  const hasHeading = format.isKnown(event.station_position?.heading_deg);
  return svg.svg({ class: "compass", viewBox: "-50 -58 100 104", role: "img" },
    svg.title(format.formatBearing(event, true)),
    svg.circle({ r: 40 }),
    svg.path({ class: "grid", d: "M-40 0H40M0-40V40" }),
    svg.text({ y: -45 }, hasHeading ? "N" : "front"),
    azimuths.map((deg, index) => svg.path({
      class: index ? "wedge alias" : "wedge",
      d: `M0 0L${-x} ${y}A40 40 0 0 1 ${x} ${y}Z`,
      transform: `rotate(${deg})`,
    })));
}
