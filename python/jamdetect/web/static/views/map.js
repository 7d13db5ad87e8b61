// The incidents of a period, and one of them on the map: the selected one, or else the latest.

import { fetchJson, makeRoute, makeUrl } from "../api.js";
import * as components from "../components.js";
import { html } from "../dom.js";
import { makeEventFilter, renderFilterForm } from "../filters.js";
import * as format from "../format.js";
import { MapPlot } from "../map.js";

const { a, div, p, span } = html;
const { PAGE_SIZE, renderBadge, renderPanel, renderPlaceholder } = components;
const FILTER_FIELDS = ["period", "kind", "severity", "band"];
const MAX_LISTED_STATIONS = 5;

export function createMapView(parameters, redraw) {
  const filter = makeEventFilter({ ...parameters, station: null });
  const plot = new MapPlot(redraw);
  return {
    isLive: true,
    needsAllSensors: true,
    refreshMs: 2000,
    async loadData() {
      const page = await fetchJson("api/incidents", { ...filter, limit: PAGE_SIZE, offset: parameters.offset });
      const key = parameters.key ?? page.incidents[0]?.key;
      return { page, incident: key && (await fetchJson(`api/incidents/${encodeURIComponent(key)}`)) };
    },
    render(data, live) {
      if (!data) return null;
      const { page, incident } = data;
      const width = document.querySelector(".map")?.clientWidth || Math.min(innerWidth, 900);
      const height = Math.min(width, 540);
      const exportLink = (exportParameters) =>
        a({ class: "button", href: makeUrl("api/incidents.geojson", exportParameters), download: true }, "GeoJSON");
      return [
        div({ class: "columns" },
          renderPanel("Map", incident && exportLink({ key: incident.key }),
            plot.renderMap(live.stations, incident, width, height)
              ?? renderPlaceholder("No station has a position. Each monitor needs its position and its heading."),
            p({ class: "legend" },
              span({ class: "jammed" }, "bearings, and the jammer's 95% region"),
              span({ class: "unchanged" }, "sensors, and their estimate"),
              span({ class: "unfamiliar" }, "distrusted sensor"))),
          renderPanel(parameters.key ? "Incident" : "Latest incident",
            parameters.key && a({ href: makeRoute("map", { ...parameters, key: null }) }, "Follow the latest"),
            incident ? renderIncident(incident) : renderPlaceholder("None in this period."))),
        renderFilterForm("map", parameters, FILTER_FIELDS),
        renderPanel("Incidents", exportLink(filter),
          page.incidents.length ? renderIncidentTable(page.incidents, parameters) : renderPlaceholder("None matches."),
          components.renderPager("map", parameters, page.total),
          page.truncated && p({ class: "muted" }, "Only the latest events are grouped. Choose an earlier period for the others.")),
      ];
    },
  };
}

const formatIncidentDuration = (incident) =>
  format.formatDuration(format.parseTime(incident.time) - format.parseTime(incident.start_time) || 0);
const formatEstimate = (location) => `${format.formatPosition(location)} ± ${format.formatMeters(location.error_m)}`;

function renderIncident(incident) {
  const outliers = incident.bearings.filter((bearing) => bearing.outlier).map((bearing) => bearing.station);
  const noPositionText = incident.bearings.length < 2
    ? "unknown: it takes bearings from two stations with a position and a heading"
    : "unknown: the bearings do not intersect";
  return [
    components.renderFacts({
      Kind: [renderBadge("jammed", incident.kind ?? "jam"), incident.source_name && ` ${incident.source_name}`],
      Start: format.formatTime(incident.start_time),
      Duration: incident.open ? span({ class: "severity denied" }, "on now") : formatIncidentDuration(incident),
      Band: format.formatBand(incident),
      Position: incident.location ? formatEstimate(incident.location) : noPositionText,
      Crowd: incident.crowd_locations.slice(-1).map(formatEstimate).join(),
      Outliers: outliers.join(", "),
    }),
    components.renderTable({
      Station: (event) => components.renderEventLink(event, event.station),
      JNR: (event) => format.formatDecibels(event.jnr_db),
      Bearing: (event) => format.formatBearing(event),
      Harm: (event) => event.severity,
    }, incident.events.slice(0, PAGE_SIZE), "compact"),
  ];
}

function renderIncidentTable(incidents, parameters) {
  const formatStations = ({ stations }) =>
    stations.length > MAX_LISTED_STATIONS ? `${stations.length} stations` : stations.join(", ");
  return components.renderTable({
    Start: ({ key, start_time: startTime }) =>
      a({ href: makeRoute("map", { ...parameters, key }), onclick: () => scrollTo(0, 0) }, format.formatTime(startTime)),
    Kind: (incident) => renderBadge("jammed", incident.kind ?? "jam"),
    Duration: (incident) => (incident.open ? span({ class: "severity denied" }, "on now") : formatIncidentDuration(incident)),
    Band: format.formatBand,
    Harm: components.renderSeverity,
    Stations: formatStations,
    Source: (incident) => incident.source_name,
  }, incidents);
}
