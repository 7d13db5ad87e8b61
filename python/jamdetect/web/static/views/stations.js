// All stations, the most urgent first.

import { fetchJson, makeRoute } from "../api.js";
import { STATES, renderEventTable, renderFacts, renderPanel, renderPlaceholder, renderStateBadge } from "../components.js";
import { html } from "../dom.js";
import * as format from "../format.js";

const { a, div, h2, p } = html;
const RECENT_EVENT_COUNT = 10;
// The brief states sort as `clean`, so that the cards do not move with every packet.
const SORTED_STATES = Object.keys(STATES).filter((state) => ["jammed", "silent", "blind"].includes(state));

export function createStationsView() {
  return {
    isLive: true,
    refreshMs: 5000,
    loadData: () => Promise.all([
      fetchJson("api/summary", { since: "24h" }),
      fetchJson("api/events", { jamming: "true", limit: RECENT_EVENT_COUNT }),
    ]),
    render([summary, { events }] = [{ stations: [] }, { events: [] }], live) {
      const totals = new Map(summary.stations.map((each) => [each.station, each]));
      const getRank = ({ state }) => (SORTED_STATES.includes(state) ? SORTED_STATES.indexOf(state) : SORTED_STATES.length);
      const stations = live.stations.toSorted((first, second) => getRank(first) - getRank(second));
      return [
        stations.length
          ? div({ class: "stations" }, stations.map((each) => renderCard(each, totals.get(each.station))))
          : renderPlaceholder("Waiting for the first station to report."),
        events.length > 0 && renderPanel("Recent jamming",
          a({ href: makeRoute("history") }, "All history"), renderEventTable(events, true)),
      ];
    },
  };
}

function renderCard(station, totals) {
  const event = station.open_events.find(({ jamming }) => jamming);
  const frequencies = station.bands.map((band) => band.frequency_hz).filter(format.isKnown);
  const description = station.role === "fuser"
    ? `Crowd${station.verdict ? ` of ${format.formatCount(station.verdict.sensors ?? 0, "sensor")}` : ""}`
    : frequencies.map((frequencyHz) => format.formatHz(frequencyHz)).join(", ");
  return a({ class: `panel station ${station.state}`, href: makeRoute("now", { station: station.station }) },
    div({ class: "heading" }, h2(station.station), renderStateBadge(station.state)),
    description && p({ class: "muted" }, description),
    renderFacts({
      Now: event && [format.formatKind(event), event.severity, format.formatBearing(event)].filter(Boolean).join(", "),
      [station.stopped ? "Stopped" : "Last seen"]: !station.time && station.last_seen && format.formatTime(station.last_seen),
      Problem: station.problems.map(({ problem }) => format.formatIdentifier(problem)).join(", "),
      "24 hours": totals && (totals.monitored_seconds
        ? `${format.formatCount(totals.jamming_events, "jam")}, ${format.formatAvailability(totals.availability)} available`
        : "not monitored"),
    }));
}
