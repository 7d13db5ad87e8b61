// A map of stations, sensors, bearings and a jammer. It has no base layer, so it needs no internet.

import { makeRoute } from "./api.js";
import { html, svg } from "./dom.js";
import { computeRoundStep, formatMeters, isKnown } from "./format.js";

const METERS_PER_DEGREE = 111195;
const MIN_EXTENT_M = 200;
const MARGIN_PX = 48;
const MIN_GRID_PX = 90;
const MAX_LABELED_STATIONS = 30;

/** Keeps the operator's zoom and pan, and fits everything until there is one. */
export class MapPlot {
  #viewport = null;
  #redraw;

  constructor(redraw) {
    this.#redraw = redraw;
  }

  /** Returns the map, or null if nothing has a position. `incident` may be null. */
  renderMap(stations, incident, width, height) {
    const sensors = stations.flatMap((station) => station.sensors ?? []);
    const bearings = incident?.bearings ?? [];
    const estimates = [incident?.location, ...(incident?.crowd_locations ?? [])];
    const positions = [...stations, ...sensors, ...bearings].map((each) => each.position).concat(estimates);
    const plane = createPlane(positions.filter(Boolean));
    const points = positions.map(plane.toMeters).filter(Boolean);
    if (!points.length) return null;
    const viewport = this.#viewport ?? fitViewport(points, width, height);
    const { x, y, scale } = viewport;
    const toPixels = (position) => {
      const point = plane.toMeters(position);
      return point && [width / 2 + (point[0] - x) * scale, height / 2 - (point[1] - y) * scale];
    };
    const setViewport = (change) => {
      this.#viewport = change && { ...viewport, ...change };
      this.#redraw();
    };
    const onpointermove = ({ buttons, movementX, movementY }) => {
      if (buttons === 1) setViewport({ x: x - movementX / scale, y: y + movementY / scale });
    };
    const jammer = estimates.find(plane.toMeters);
    const zoomToJammer = () => {
      const [jammerX, jammerY] = plane.toMeters(jammer);
      setViewport({ x: jammerX, y: jammerY, scale: Math.min(width, height) / (12 * jammer.error_m + 20) });
    };
    // Long enough to leave the map from any station.
    const rayPx = (position) => Math.hypot(...toPixels(position)) + width + height;
    return html.div({ class: this.#viewport ? "map zoomed" : "map" },
      svg.svg({ viewBox: `0 0 ${width} ${height}`, onpointermove, role: "img", "aria-label": "Map" },
        renderGrid(viewport, width, height),
        bearings.filter(({ position }) => toPixels(position))
          .map((bearing) => renderBearing(bearing, toPixels(bearing.position), rayPx(bearing.position))),
        sensors.map((sensor) => renderSensor(sensor, toPixels(sensor.position))),
        incident?.crowd_locations.map((location) => renderCrowdLocation(location, toPixels(location), scale)),
        renderLocation(incident?.location, toPixels),
        stations.map((station) =>
          renderStation(station, toPixels(station.position), stations.length <= MAX_LABELED_STATIONS || this.#viewport))),
      html.div({ class: "buttons" },
        html.button({ onclick: () => setViewport({ scale: 2 * scale }), "aria-label": "Zoom in" }, "+"),
        html.button({ onclick: () => setViewport({ scale: scale / 2 }), "aria-label": "Zoom out" }, "−"),
        html.button({ onclick: () => setViewport(null) }, "Fit"),
        jammer && html.button({ onclick: zoomToJammer }, "Jammer")));
  }
}

/** Returns the conversion to meters east and north. If any position is in degrees, only those are. */
function createPlane(positions) {
  const origin = positions.find((position) => isKnown(position.lat));
  const toMeters = (position) => {
    if (!origin) return isKnown(position?.x_m) ? [position.x_m, position.y_m] : null;
    if (!isKnown(position?.lat)) return null;
    const eastDeg = ((position.lon - origin.lon + 900) % 360) - 180;
    const eastScale = Math.cos((origin.lat * Math.PI) / 180);
    return [eastDeg * eastScale * METERS_PER_DEGREE, (position.lat - origin.lat) * METERS_PER_DEGREE];
  };
  return { toMeters };
}

function fitViewport(points, width, height) {
  const [[x, scaleX], [y, scaleY]] = [width, height].map((sizePx, axis) => {
    const values = points.map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return [(low + high) / 2, (sizePx - 2 * MARGIN_PX) / Math.max(high - low, MIN_EXTENT_M)];
  });
  return { x, y, scale: Math.min(scaleX, scaleY) };
}

function renderGrid({ x, y, scale }, width, height) {
  const stepM = computeRoundStep(MIN_GRID_PX / scale);
  const stepPx = stepM * scale;
  const listLines = (originPx, sizePx) => Array.from({ length: Math.ceil(sizePx / stepPx) + 1 },
    (_, index) => ((originPx % stepPx) + index * stepPx).toFixed(1));
  const lines = [
    ...listLines(width / 2 - x * scale, width).map((linePx) => `M${linePx} 0V${height}`),
    ...listLines(height / 2 + y * scale, height).map((linePx) => `M0 ${linePx}H${width}`),
  ];
  return [
    svg.path({ class: "grid", d: lines.join("") }),
    svg.path({ class: "scale", d: `M12 ${height - 16}v5h${stepPx}v-5` }),
    svg.text({ x: 18, y: height - 17 }, formatMeters(stepM)),
    svg.text({ x: 12, y: 22 }, "↑ N"),
  ];
}

function renderBearing(bearing, [x, y], lengthPx) {
  const halfWidthPx = lengthPx * Math.tan((Math.min(bearing.error_deg, 80) * Math.PI) / 180);
  return bearing.azimuths_deg.map((azimuthDeg, index) =>
    svg.g({
      class: `ray${index ? " alias" : ""}${bearing.outlier ? " outlier" : ""}`,
      transform: `translate(${x} ${y}) rotate(${azimuthDeg})`,
    }, svg.polygon({ points: `0,0 ${-halfWidthPx},${-lengthPx} ${halfWidthPx},${-lengthPx}` }), svg.path({ d: `M0 0V${-lengthPx}` })));
}

function renderSensor(sensor, point) {
  return point && svg.circle({ class: `sensor ${sensor.state}`, cx: point[0], cy: point[1], r: 4 },
    svg.title(`${sensor.name}: ${sensor.state}`));
}

function renderCrowdLocation(location, point, scale) {
  return point && svg.circle({ class: "crowd-location", cx: point[0], cy: point[1], r: Math.max(location.error_m * scale, 4) },
    svg.title(`The estimate of ${location.station}`));
}

function renderLocation(location, toPixels) {
  const point = toPixels(location);
  return point && [
    location.region.map((part) => svg.polygon({ class: "region", points: part.map(toPixels).join(" ") })),
    svg.path({ class: "jammer", d: `M${point}m-6-6l12 12m0-12l-12 12` }),
  ];
}

function renderStation(station, point, hasLabel) {
  return point && svg.a({ class: `marker ${station.state}`, href: makeRoute("now", { station: station.station }) },
    svg.title(`${station.station}: ${station.state}`),
    svg.path({ d: "M0-9L7 7L0 3L-7 7Z", transform: `translate(${point}) rotate(${station.position.heading_deg ?? 0})` }),
    hasLabel && svg.text({ x: point[0], y: point[1] + 24, "text-anchor": "middle" }, station.station));
}
