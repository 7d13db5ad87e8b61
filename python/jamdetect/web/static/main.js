// Routing, the poll of the stations' state, and the header.
//
// A view has `loadData(hasChanged)`, which is repeated every `refreshMs`, and `render(data, live)`.
// One that `isLive` is also rendered after each poll.

import { CHANGE_EVENT } from "./actions.js";
import { fetchJson, makeRoute } from "./api.js";
import { STATES, renderBadge, renderPlaceholder } from "./components.js";
import { html, updateChildren } from "./dom.js";
import { formatTime } from "./format.js";
import { createEventView } from "./views/event.js";
import { createHistoryView } from "./views/history.js";
import { createMapView } from "./views/map.js";
import { createNowView } from "./views/now.js";
import { createSourcesView } from "./views/sources.js";
import { createStationsView } from "./views/stations.js";

const { a, div, img, nav, option, p, select } = html;
const POLL_INTERVAL_MS = 200;
// Without an answer for this long, the page stops showing any station's state.
const CONNECTION_TIMEOUT_MS = 3000;
const VIEWS = {
  now: (parameters) => (parameters.station ? createNowView(parameters) : createStationsView()),
  history: createHistoryView,
  sources: createSourcesView,
  map: createMapView,
  event: createEventView,
};
const TAB_TITLES = { now: "Now", history: "History", sources: "Sources", map: "Map" };
const HEADER_STATES = ["jammed", "silent", "blind"];

const [header, alerts, main] = ["header", "#alerts", "main"].map((each) => document.querySelector(each));
let live = { stations: [], isLost: false, answerTime: null };
let page = null;

function parseRoute() {
  const [path, query] = location.hash.slice(2).split(/\?(.*)/s);
  const parameters = Object.fromEntries(new URLSearchParams(query));
  if (live.stations.length === 1) parameters.station ??= live.stations[0].station;
  return { name: Object.hasOwn(VIEWS, path) ? path : "now", parameters };
}

function openPage() {
  const route = parseRoute();
  const isSameView = route.name === page?.route.name && route.name !== "event";
  // The old results stay until the new ones arrive, which keeps the scroll position and the focus.
  const data = isSameView && route.name !== "now" ? page.data : undefined;
  if (!isSameView) {
    main.replaceChildren();
    scrollTo(0, 0);
  }
  clearTimeout(page?.timer);
  page = { route, view: VIEWS[route.name](route.parameters, () => renderAll()), data, loadCount: 0 };
  renderAll();
  main.querySelector("form")?.reset();
  loadPage(page, true);
}

async function loadPage(loadingPage, hasChanged) {
  const loadIndex = ++loadingPage.loadCount;
  clearTimeout(loadingPage.timer);
  const result = await loadingPage.view.loadData(hasChanged).then(
    (data) => ({ data, error: null }),
    (error) => ({ error, ...(hasChanged && { data: undefined }) }),
  );
  if (loadingPage !== page || loadIndex !== page.loadCount) return;
  Object.assign(page, result);
  page.timer = setTimeout(() => document.hidden || loadPage(loadingPage, false), page.view.refreshMs);
  renderAll();
}

async function pollStations() {
  try {
    const detail = page?.view.needsAllSensors ? null : (page?.route.parameters.station ?? " ");
    const response = await fetchJson("api/stations", { detail }, CONNECTION_TIMEOUT_MS);
    live = { ...response, isLost: false, answerTime: Date.now() };
  } catch {
    markConnectionLost();
  }
  setTimeout(pollStations, POLL_INTERVAL_MS);
  const isRouteChanged = page?.route.parameters.station !== parseRoute().parameters.station;
  if (!page || isRouteChanged) openPage();
  else renderAll(page.view.isLive);
}

function markConnectionLost() {
  const stations = live.stations.map(({ station, role }) =>
    ({ station, role, state: "lost", bands: [], open_events: [], problems: [] }));
  live = { stations, isLost: true, answerTime: live.answerTime };
}

function renderAll(includesView = true) {
  updateChildren(header, renderHeader());
  updateChildren(alerts, renderAlerts());
  document.title = [getTitleState(), page.route.parameters.station, "jamdetect"].filter(Boolean).join(" · ");
  if (!includesView) return;
  updateChildren(main, page.view.render(page.data, live) ?? (!page.error && renderPlaceholder("Loading…")));
  page.view.drawCanvases?.(main, live);
}

function getTitleState() {
  const { station } = page.route.parameters;
  const states = live.stations.filter((each) => !station || each.station === station).map((each) => each.state);
  return STATES[Object.keys(STATES).find((state) => states.includes(state))]?.[0];
}

function renderHeader() {
  const { name, parameters } = page.route;
  const { station } = parameters;
  const onchange = ({ target }) => {
    const isFilterable = Object.hasOwn(TAB_TITLES, name);
    location.hash = makeRoute(isFilterable ? name : "now", { ...parameters, key: null, offset: null, station: target.value });
  };
  const names = live.stations.map((each) => each.station);
  const selector = header.querySelector("select");
  if (selector && selector !== document.activeElement) selector.value = station ?? "";
  return [
    a({ class: "brand", href: "#/" }, img({ src: "icon.svg", alt: "" }), "jamdetect"),
    nav(Object.entries(TAB_TITLES).map(([tab, title]) =>
      a({ href: makeRoute(tab, { station }), "aria-current": tab === name && "page" }, title))),
    div({ class: "overall" }, renderOverallState()),
    names.length > 1 && select({ onchange, "aria-label": "Station" },
      option({ value: "" }, "All stations"),
      names.map((value) => option({ value, selected: value === station }, value))),
  ];
}

function renderOverallState() {
  if (live.isLost) return renderBadge("lost", STATES.lost[0]);
  if (live.stations.length === 1) {
    const [{ state }] = live.stations;
    return a({ href: "#/" }, renderBadge(state, STATES[state][0]));
  }
  return HEADER_STATES.map((state) => {
    const count = live.stations.filter((station) => station.state === state).length;
    return count > 0 && a({ href: "#/" }, renderBadge(state, `${count} ${state}`));
  });
}

function renderAlerts() {
  const sinceText = live.answerTime ? ` since ${formatTime(new Date(live.answerTime))}` : "";
  return [
    live.isLost && `No connection to the server${sinceText}. What this page shows is out of date.`,
    live.storage_error && `The server cannot write its history: ${live.storage_error}`,
    !live.isLost && page.error?.message,
  ].filter(Boolean).map((text) => p({ class: "notice blind" }, text));
}

addEventListener("hashchange", openPage);
addEventListener(CHANGE_EVENT, () => loadPage(page, true));
document.addEventListener("visibilitychange", () => {
  if (document.hidden || !page) return;
  // A browser suspends the timers of a hidden page, whose state can then be hours old.
  if (Date.now() - live.answerTime > CONNECTION_TIMEOUT_MS) markConnectionLost();
  renderAll();
  loadPage(page, false);
});
pollStations();
