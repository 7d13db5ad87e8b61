// The events of a period, grouped by the device that they appear to come from.

import { renderSourceButtons } from "../actions.js";
import { fetchJson } from "../api.js";
import * as components from "../components.js";
import { html } from "../dom.js";
import { makeEventFilter, renderFilterForm } from "../filters.js";
import * as format from "../format.js";

const { div, span } = html;
const FILTER_FIELDS = ["period", "show", "kind", "severity", "band"];

export function createSourcesView(routeParameters) {
  // An accepted source has no new events, so only all time is sure to list it.
  const parameters = { period: "all", ...routeParameters };
  return {
    refreshMs: 10000,
    loadData: () => fetchJson("api/sources", {
      ...makeEventFilter(parameters), limit: components.PAGE_SIZE, offset: parameters.offset,
    }),
    render: (page, live) => [
      renderFilterForm("sources", routeParameters, FILTER_FIELDS, parameters.period),
      page && components.renderPanel("Sources",
        span({ class: "muted" }, "Events with a similar waveform, band and bearing"),
        page.sources.length
          ? renderSourceTable(page.sources, !parameters.station && live.stations.length > 1)
          : components.renderPlaceholder("No source matches."),
        components.renderPager("sources", parameters, page.total)),
    ],
  };
}

function renderSourceTable(sources, hasStationColumn) {
  const formatVisits = ({ events, jamming_events: jammingCount }) =>
    events.toLocaleString("en") + (jammingCount && jammingCount < events ? ` (${jammingCount} jamming)` : "");
  const formatMinute = (time) => format.formatTime(time).slice(0, 16);
  return components.renderTable({
    Source: (source) => [
      components.renderSourceLink(source), source.accepted && [" ", components.renderBadge("clean", "accepted")],
    ],
    Kind: (source) =>
      components.renderBadge(source.jamming_events ? "jammed" : "unfamiliar", format.formatKind(source.last_event)),
    Station: hasStationColumn && ((source) => source.station),
    Band: (source) => format.formatBand(source.last_event),
    Visits: formatVisits,
    "Time on": (source) => format.formatDuration(source.duration_seconds),
    First: (source) => formatMinute(source.first_time),
    Last: ({ last_event: event }) => components.renderEventLink(event, formatMinute(event.start_time)),
    "": (source) => div({ class: "buttons" }, renderSourceButtons(source, source.jamming_events < source.events)),
  }, sources);
}
