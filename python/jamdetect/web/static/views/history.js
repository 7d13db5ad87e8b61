// A period's statistics and events.

import { fetchJson, makeRoute, makeUrl } from "../api.js";
import { renderCountBars, renderTimeline, renderWeeklyPattern } from "../charts.js";
import * as components from "../components.js";
import { html } from "../dom.js";
import { makeEventFilter, renderFilterForm } from "../filters.js";
import { TIMEZONE, formatAvailability, formatDuration } from "../format.js";

const { a, div, span, strong } = html;
const { PAGE_SIZE, renderPanel, renderPlaceholder } = components;
const FILTER_FIELDS = ["period", "show", "kind", "severity", "band", "source"];
const HEALTH_EVENT_COUNT = 10;

export function createHistoryView(parameters) {
  const filter = makeEventFilter(parameters);
  return {
    refreshMs: 10000,
    loadData: () => Promise.all([
      fetchJson("api/summary", { ...filter, timezone: TIMEZONE }),
      fetchJson("api/events", { ...filter, limit: PAGE_SIZE, offset: parameters.offset }),
      fetchJson("api/health", { ...filter, limit: HEALTH_EVENT_COUNT }),
    ]),
    render: (data) => [
      renderFilterForm("history", parameters, FILTER_FIELDS),
      data && renderResults(parameters, filter, ...data),
    ],
  };
}

function renderResults(parameters, filter, summary, page, health) {
  const narrowRoute = (change) => makeRoute("history", { ...parameters, offset: null, ...change });
  const makeZoomRoute = (start, stop) =>
    narrowRoute({ period: "custom", since: start.toISOString(), until: stop.toISOString() });
  const hasStationColumn = summary.stations.length > 1;
  const exportLinks = [
    a({ class: "button", href: makeUrl("api/events.csv", filter), download: true }, "Export CSV"),
    a({ class: "button", href: makeUrl("api/report.html", { ...filter, timezone: TIMEZONE }), download: true }, "Report"),
  ];
  return [
    renderFigures(summary),
    renderPanel("Timeline", span({ class: "muted" }, "Select a bar to zoom in"), renderTimeline(summary, makeZoomRoute)),
    summary.jamming_events > 0 && div({ class: "columns" },
      renderPanel("Jamming by weekday and hour", span({ class: "muted" }, TIMEZONE), renderWeeklyPattern(summary.weekly)),
      renderPanel("Jamming by kind and harm", null,
        renderCountBars(summary.kinds, (kind) => narrowRoute({ kind })),
        renderCountBars(summary.severities, (severity) => narrowRoute({ severity })))),
    renderPanel("Events", exportLinks,
      page.events.length
        ? components.renderEventTable(page.events, hasStationColumn)
        : renderPlaceholder("No event matches."),
      components.renderPager("history", parameters, page.total)),
    health.events.length > 0
      && renderPanel("Latest health events", null, components.renderHealthTable(health.events, hasStationColumn)),
  ];
}

function renderFigures(summary) {
  const stationCount = summary.stations.length;
  const coverage = summary.monitored_seconds / (summary.period_seconds * stationCount) || 0;
  const renderFigure = (title, value, note) =>
    div({ class: "panel" }, span(title), strong(value), span({ class: "muted" }, note));
  return div({ class: "figures" },
    renderFigure("Availability", formatAvailability(summary.availability), "of the monitored time"),
    renderFigure("Jammed", formatDuration(summary.jammed_seconds),
      stationCount > 1 ? `summed over ${stationCount} stations` : "in all"),
    renderFigure("Jamming events", summary.jamming_events.toLocaleString("en"),
      `and ${(summary.events - summary.jamming_events).toLocaleString("en")} other`),
    renderFigure("Monitored", `${(100 * coverage).toFixed(1)}%`, `of ${formatDuration(summary.period_seconds)}`));
}
