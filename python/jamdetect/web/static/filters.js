// The filter form. Its values are the route's parameters, so a selection can be bookmarked.

import { makeRoute } from "./api.js";
import { html } from "./dom.js";
import { formatTime } from "./format.js";

const { a, form, input, label, option, select } = html;
const DEFAULT_PERIOD = "7d";
const PERIODS = {
  "1h": "1 hour", "24h": "24 hours", "7d": "7 days", "30d": "30 days",
  "365d": "1 year", all: "All time", custom: "From … to …",
};
const KINDS = "noise tone multitone chirp hopping pulsed reactive modulated transmitter other".split(" ");
const SEVERITIES = ["denied", "degraded", "none"];
const SELECTIONS = {
  "": ["All events", {}],
  jamming: ["Jamming", { jamming: "true" }],
  new: ["Unacknowledged jamming", { jamming: "true", acknowledged: "false" }],
  harmless: ["Not jamming", { jamming: "false" }],
};

/** Returns the API's filter for the route's `parameters`. */
export function makeEventFilter({ period = DEFAULT_PERIOD, since, until, show = "", ...parameters }) {
  const { station, band, kind, severity, source } = parameters;
  const times = { all: {}, custom: { since, until } }[period] ?? { since: period };
  return { station, band, kind, severity, source, ...times, ...SELECTIONS[show]?.[1] };
}

export function renderFilterForm(viewName, parameters, fieldNames, defaultPeriod = DEFAULT_PERIOD) {
  const values = { period: defaultPeriod, ...parameters };
  const renderSelect = (title, name, choices) =>
    label(title, select({ name }, choices.map(([value, text]) =>
      option({ value, selected: value === (values[name] ?? "") }, text))));
  const listChoices = (names) => [["", "Any"], ...names.map((name) => [name, name])];
  const renderText = (title, name, placeholder) =>
    label(title, input({ name, placeholder, value: values[name], size: 12 }));
  const renderTime = (title, name) =>
    label(title, input({
      name, type: "datetime-local", step: 1, value: values[name] && formatTime(values[name]).replace(" ", "T"),
    }));
  const fields = {
    period: [
      renderSelect("Period", "period", Object.entries(PERIODS)),
      values.period === "custom" && [renderTime("From", "since"), renderTime("To", "until")],
    ],
    show: renderSelect("Show", "show", Object.entries(SELECTIONS).map(([key, [text]]) => [key, text])),
    kind: renderSelect("Kind", "kind", listChoices(KINDS)),
    severity: renderSelect("Harm", "severity", listChoices(SEVERITIES)),
    band: renderText("Band", "band", "868M:869M"),
    source: renderText("Source", "source", "Id or name"),
  };
  const applyFilter = (event) => {
    event.preventDefault();
    const entries = Object.fromEntries(new FormData(event.currentTarget));
    for (const name of ["since", "until"]) entries[name] &&= new Date(entries[name]).toISOString();
    location.hash = makeRoute(viewName, { station: parameters.station, ...entries });
  };
  const isFiltered = fieldNames.some((name) => parameters[name]);
  return form({ class: "filters", onchange: applyFilter, onsubmit: applyFilter },
    fieldNames.map((name) => fields[name]),
    isFiltered && a({ class: "button", href: makeRoute(viewName, { station: parameters.station }) }, "Reset"));
}
