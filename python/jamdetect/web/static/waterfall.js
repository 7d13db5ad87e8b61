// A band's spectrum and waterfall, with its channels and events marked.

import { fetchJson, makeRoute } from "./api.js";
import { getEventTone } from "./components.js";
import { formatPercent, html, svg } from "./dom.js";
import { computeTicks, formatFrequency, formatKind, formatSource, isKnown, parseTime } from "./format.js";

const { a, canvas, div, span } = html;
const WINDOW_SECONDS = 30;
const ROW_COUNT = 300;
const MIN_LEVEL_DB = -4;
const MAX_LEVEL_DB = 40;
// The spectrum is the maximum of this many rows, so that short packets stay visible.
const TRACE_ROW_COUNT = 5;

/** The recent spectra and events of one station. */
export class Waterfall {
  #station = null;
  #spectra = [];
  #response = null;

  async loadRows(station) {
    const isSameStation = station === this.#station;
    const after = isSameStation ? this.#response.sequence : 0;
    const response = await fetchJson("api/waterfall", { station, after });
    const rows = response.spectra.map((row) => decodeRow(row, response));
    const spectra = [...(isSameStation ? this.#spectra : []), ...rows];
    this.#spectra = spectra.filter((row) => row.time > spectra.at(-1).time - WINDOW_SECONDS);
    [this.#station, this.#response] = [station, response];
  }

  /** Changes when an event begins, changes its kind or ends. */
  get eventSignature() {
    return this.#response.events.map((event) => [event.key, event.kind, event.open]).join();
  }

  /** Returns the elements of `band`. Call `drawBand` once they are in the document. */
  renderBand(band, nowSeconds) {
    const toX = (offsetHz) => Math.min(Math.max(offsetHz / band.rate_hz + 0.5, 0), 1);
    const toY = (time) => Math.min(Math.max((nowSeconds - time) / WINDOW_SECONDS, 0), 1);
    const getSpanStyle = ({ low_hz: lowHz, high_hz: highHz }) => {
      const [left, right] = [toX(lowHz ?? -Infinity), toX(highHz ?? Infinity)];
      return `left: ${formatPercent(left)}; width: ${formatPercent(right - left)};`;
    };
    const renderMark = (event) => {
      const top = event.open ? 0 : toY(parseTime(event.time));
      const height = toY(parseTime(event.start_time)) - top;
      const isOnRight = toX(event.low_hz ?? -Infinity) > 0.6;
      return top < 1 && a({
        class: `mark ${getEventTone(event)}${isOnRight ? " right" : ""}`,
        href: makeRoute("event", { key: event.key }),
        style: `${getSpanStyle(event)} top: ${formatPercent(top)}; height: ${formatPercent(height)}`,
        title: formatSource(event),
      }, span(event.source_name || formatKind(event)));
    };
    const events = (this.#response?.events ?? []).filter((event) => isInBand(event, band));
    const centerHz = band.frequency_hz ?? 0;
    const ticksHz = computeTicks(centerHz - 0.44 * band.rate_hz, centerHz + 0.44 * band.rate_hz, 7);
    return div({ class: "waterfall" },
      div({ class: "plot trace" },
        (band.channels ?? []).map((channel) => div({ class: "channel", style: getSpanStyle(channel) })),
        this.#renderTrace(band),
        span({ class: "tick" }, `${MAX_LEVEL_DB} dB over the floor`)),
      div({ class: "axis" }, ticksHz.map((tickHz) =>
        span({ style: `left: ${formatPercent(toX(tickHz - centerHz))}` },
          formatFrequency(tickHz - centerHz, band.frequency_hz).replace(/\.?0* MHz/, "")))),
      div({ class: "plot rows" },
        canvas({ role: "img", "aria-label": "Waterfall, newest at the top" }),
        [10, 20].map((age) => span({ class: "tick", style: `top: ${formatPercent(age / WINDOW_SECONDS)}` }, `−${age} s`)),
        events.toReversed().map(renderMark)));
  }

  drawBand(element, band, nowSeconds) {
    const rows = this.#getRows(band);
    const binCount = rows.at(-1)?.levelsDb.length ?? 1;
    const image = new ImageData(binCount, ROW_COUNT);
    const rowSeconds = WINDOW_SECONDS / ROW_COUNT;
    for (const row of rows.filter(({ levelsDb }) => levelsDb.length === binCount)) {
      const firstIndex = Math.max(Math.floor((nowSeconds - row.time) / rowSeconds), 0);
      // One more line covers the jitter of the rows' times. A newer row overwrites none of this one.
      const stopIndex = Math.ceil((nowSeconds - row.time + row.duration_seconds) / rowSeconds) + 1;
      for (let index = firstIndex; index < Math.min(stopIndex, ROW_COUNT); index++) {
        if (!image.data[4 * binCount * index + 3]) image.data.set(row.pixels, 4 * binCount * index);
      }
    }
    Object.assign(element, { width: binCount, height: ROW_COUNT });
    element.getContext("2d").putImageData(image, 0, 0);
  }

  #getRows(band) {
    return this.#spectra.filter((row) => isInBand(row, band));
  }

  #renderTrace(band) {
    const rows = this.#getRows(band).slice(-TRACE_ROW_COUNT);
    const binCount = rows.at(-1)?.levelsDb.length ?? 0;
    const points = Array.from({ length: binCount }, (_, index) => {
      const levelDb = Math.max(...rows.map((row) => row.levelsDb[index] ?? MIN_LEVEL_DB));
      return `${(index + 0.5) / binCount},${(1 - scaleLevel(levelDb)).toFixed(3)}`;
    });
    return svg.svg({ viewBox: "0 0 1 1", preserveAspectRatio: "none" },
      svg.polygon({ points: `-0.01,1.1 ${points.join(" ")} 1.01,1.1` }));
  }
}

/** Returns `row` with its levels in dB, and as RGBA pixels. */
function decodeRow(row, { min_level_db: minLevelDb, level_step_db: stepDb, palette }) {
  const levelsDb = Float32Array.from(atob(row.levels), (byte) => minLevelDb + stepDb * byte.charCodeAt(0));
  const pixels = new Uint8ClampedArray(4 * levelsDb.length).fill(255);
  levelsDb.forEach((levelDb, binIndex) => {
    const position = scaleLevel(levelDb) * (palette.length - 1);
    const index = Math.min(Math.floor(position), palette.length - 2);
    palette[index].forEach((low, channel) => {
      pixels[4 * binIndex + channel] = low + (palette[index + 1][channel] - low) * (position - index);
    });
  });
  return { ...row, levelsDb, pixels };
}

function isInBand({ frequency_hz: frequencyHz }, band) {
  return isKnown(frequencyHz) ? frequencyHz === band.frequency_hz : !isKnown(band.frequency_hz);
}

function scaleLevel(levelDb) {
  return Math.min(Math.max((levelDb - MIN_LEVEL_DB) / (MAX_LEVEL_DB - MIN_LEVEL_DB), 0), 1);
}
