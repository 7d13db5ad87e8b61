// The timeline and the weekly pattern of `api/summary`.

import { formatPercent, html } from "./dom.js";
import { formatCount, formatDuration, formatTime, parseTime } from "./format.js";

const { a, div, i, p, span } = html;
const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const DAY_SECONDS = 86400;
const TICK_SECONDS = [5, 15, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, DAY_SECONDS];
const MAX_TICK_COUNT = 8;
// Keeps a short jam visible beside a long one.
const MIN_BAR_FRACTION = 0.04;

/** `makeZoomRoute` returns the route for a bin's first and last Date. */
export function renderTimeline(summary, makeZoomRoute) {
  const { timeline } = summary;
  const { bin_seconds: binSeconds, jammed_seconds: jammedSeconds } = timeline;
  const firstTime = parseTime(timeline.start_time);
  const peakSeconds = Math.max(...jammedSeconds);
  const stationCount = Math.max(summary.stations.filter((each) => each.monitored_seconds).length, 1);
  const renderBin = (seconds, index) => {
    const [start, stop] = [index, index + 1].map((edge) => new Date(1000 * (firstTime + edge * binSeconds)));
    const [jammingCount, otherCount] = [timeline.jamming_events[index], timeline.other_events[index]];
    const monitoredSeconds = timeline.monitored_seconds[index];
    const coverage = Math.min(monitoredSeconds / binSeconds / stationCount, 1);
    const height = seconds || jammingCount ? Math.max(seconds / peakSeconds || 0, MIN_BAR_FRACTION) : 0;
    const title = [
      formatTime(start),
      `Jammed ${formatDuration(seconds)}, monitored ${formatDuration(monitoredSeconds)}`,
      `${formatCount(jammingCount, "jamming event")}, ${otherCount} other`,
    ].join("\n");
    return a({ href: makeZoomRoute(start, stop), title, tabindex: height ? 0 : -1 },
      span({ class: "bar" }, i({ style: `height: ${formatPercent(height)}` })),
      span({ class: otherCount ? "other present" : "other" }),
      span({ class: "coverage" }, i({ style: `height: ${formatPercent(coverage)}` })));
  };
  return [
    div({ class: "timeline" }, jammedSeconds.map(renderBin)),
    renderTimeAxis(firstTime, binSeconds * jammedSeconds.length),
    p({ class: "legend" },
      span({ class: "jammed" }, `jammed time per ${formatDuration(binSeconds)}`,
        peakSeconds > 0 && `, at most ${formatDuration(peakSeconds)}`),
      span({ class: "unfamiliar" }, "other events"),
      span({ class: "clean" }, "monitored"),
      span({ class: "training" }, "not monitored")),
  ];
}

function renderTimeAxis(firstTime, spanSeconds) {
  const minStepSeconds = spanSeconds / MAX_TICK_COUNT;
  const stepSeconds = TICK_SECONDS.find((seconds) => seconds >= minStepSeconds)
    ?? DAY_SECONDS * Math.ceil(minStepSeconds / DAY_SECONDS);
  const offsetSeconds = -60 * new Date(1000 * firstTime).getTimezoneOffset();
  const options = stepSeconds >= DAY_SECONDS
    ? { day: "numeric", month: "short", year: spanSeconds > 400 * DAY_SECONDS ? "2-digit" : undefined }
    : { timeStyle: stepSeconds < 60 ? "medium" : "short", hourCycle: "h23" };
  const labels = [];
  let time = Math.ceil((firstTime + offsetSeconds) / stepSeconds) * stepSeconds - offsetSeconds;
  for (; time < firstTime + 0.97 * spanSeconds; time += stepSeconds) {
    const fraction = (time - firstTime) / spanSeconds;
    const text = new Date(1000 * time).toLocaleString("en", options);
    if (fraction > 0.03) labels.push(span({ style: `left: ${formatPercent(fraction)}` }, text));
  }
  return div({ class: "axis" }, labels);
}

export function renderWeeklyPattern({ jammed_seconds: seconds, jamming_events: counts }) {
  const peakSeconds = Math.max(...seconds.flat());
  const renderCell = (weekday, hour) => {
    const [cellSeconds, count] = [seconds[weekday][hour], counts[weekday][hour]];
    const intensity = cellSeconds || count ? 0.2 + 0.8 * (cellSeconds / peakSeconds || 0) : 0;
    return i({
      style: `--intensity: ${formatPercent(intensity)}`,
      title: `${WEEKDAYS[weekday]} ${hour}:00: ${formatCount(count, "event")}, ${formatDuration(cellSeconds)}`,
    });
  };
  return div({ class: "weekly" },
    WEEKDAYS.map((name, weekday) => [span(name), seconds[weekday].map((_, hour) => renderCell(weekday, hour))]),
    span(),
    seconds[0].map((_, hour) => span(hour % 3 ? "" : hour)));
}

/** Draws a bar for each entry of `counts`, as a link to `makeRouteForName(name)`. */
export function renderCountBars(counts, makeRouteForName) {
  const maxCount = Math.max(...Object.values(counts));
  return div({ class: "counts" }, Object.entries(counts).map(([name, count]) => [
    a({ href: makeRouteForName(name) }, name),
    span(i({ style: `width: ${formatPercent(count / maxCount)}` })),
    span(count.toLocaleString("en")),
  ]));
}
