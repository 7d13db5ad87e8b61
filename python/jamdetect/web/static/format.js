// Text for the values of events. Times are in the browser's zone.

export const TIMEZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const HERTZ_PREFIXES = [[1e9, "G"], [1e6, "M"], [1e3, "k"]];
const DURATION_UNITS = [[86400, "d", 3600, "h"], [3600, "h", 60, "min"], [60, "min", 1, "s"]];

export const isKnown = (value) => value !== undefined && value !== null;
export const parseTime = (text) => Date.parse(text) / 1000;
export const roundToDigits = (value, digitCount) => Number(value.toPrecision(digitCount));

export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatHz(hertz, unit = "Hz", digitCount = 7) {
  const [scale, prefix] = HERTZ_PREFIXES.find(([bound]) => Math.abs(hertz) >= bound) ?? [1, ""];
  return `${roundToDigits(hertz / scale, digitCount)} ${prefix}${unit}`;
}

/** Returns the frequency in MHz, or the signed offset if the center is not known. */
export function formatFrequency(offsetHz, centerHz) {
  if (isKnown(centerHz)) return `${((centerHz + offsetHz) / 1e6).toFixed(3)} MHz`;
  return (offsetHz > 0 ? "+" : "") + formatHz(offsetHz, "Hz", 4);
}

export function formatBand({ low_hz: lowHz, high_hz: highHz, frequency_hz: centerHz }) {
  if (!isKnown(lowHz) || !isKnown(highHz)) return isKnown(centerHz) ? formatHz(centerHz) : "";
  const [low, high] = [lowHz, highHz].map((edgeHz) => formatFrequency(edgeHz, centerHz));
  if (low === high) return low;
  return isKnown(centerHz) ? `${low.replace(" MHz", "")}–${high}` : `${low} to ${high}`;
}

export function formatDuration(seconds) {
  if (!isKnown(seconds)) return "";
  for (const [unitSeconds, unit, partSeconds, part] of DURATION_UNITS) {
    if (seconds < unitSeconds) continue;
    const rounded = Math.round(seconds / partSeconds) * partSeconds;
    const partCount = (rounded % unitSeconds) / partSeconds;
    return `${Math.floor(rounded / unitSeconds)} ${unit}${partCount ? ` ${partCount} ${part}` : ""}`;
  }
  if (seconds > 0 && seconds < 1e-3) return `${roundToDigits(1e6 * seconds, 3)} µs`;
  if (seconds > 0 && seconds < 1) return `${roundToDigits(1e3 * seconds, 3)} ms`;
  return `${roundToDigits(seconds, 2)} s`;
}

/** Returns a Date or an RFC 3339 time as "2030-01-31 12:00:00". */
export function formatTime(time) {
  if (!time) return "no time";
  const date = new Date(time);
  const localDate = new Date(date - 60000 * date.getTimezoneOffset());
  return isNaN(localDate) ? "no time" : localDate.toISOString().slice(0, 19).replace("T", " ");
}

export function formatDecibels(value, unit = "dB") {
  return isKnown(value) ? `${value.toFixed(1).replace("-", "−")} ${unit}` : "";
}

/** Rounds down, so that any jamming shows. */
export function formatAvailability(fraction) {
  return isKnown(fraction) ? `${Math.floor(fraction * 1e5 + 1e-6) / 1e3}%` : "unknown";
}

/** Returns the bearing and its aliases, from true north if the station's heading is known. */
export function getAzimuths(event) {
  if (!isKnown(event.bearing_deg)) return [];
  const headingDeg = event.station_position?.heading_deg ?? 0;
  const bearings = [event.bearing_deg, ...(event.bearing_aliases_deg ?? [])];
  return bearings.map((bearingDeg) => (((bearingDeg + headingDeg) % 360) + 360) % 360);
}

export function formatBearing(event, hasDetail = false) {
  const text = getAzimuths(event).map((deg) => `${Math.round(deg) % 360}°`).join(" or ");
  if (!text || !hasDetail) return text;
  const origin = isKnown(event.station_position?.heading_deg) ? "north" : "the array's front";
  return `${text} ± ${(event.bearing_error_deg ?? 0).toFixed(1)}° from ${origin}`;
}

export function formatKind(event) {
  if (event.fault) return `fault: ${formatIdentifier(event.fault)}`;
  return event.kind ?? (event.jamming ? "jam" : "alarm");
}

export const formatIdentifier = (name) => String(name ?? "").replaceAll("_", " ");
export const formatSource = (event) => event.source_name || event.source_id || "";
export const formatMeters = (meters) =>
  meters < 1000 ? `${Math.round(meters)} m` : `${roundToDigits(meters / 1000, 3)} km`;

export function formatPosition(position) {
  if (isKnown(position?.lat)) return `${position.lat.toFixed(5)}°, ${position.lon.toFixed(5)}°`;
  if (!isKnown(position?.x_m)) return "";
  return `${Math.round(position.x_m)} m east, ${Math.round(position.y_m)} m north`;
}

/** Returns the multiples of 1, 2 or 5 times a power of ten in [low, high], at most `maxCount`. */
export function computeTicks(low, high, maxCount) {
  const step = computeRoundStep((high - low) / (maxCount - 1));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

export function computeRoundStep(minStep) {
  const power = 10 ** Math.floor(Math.log10(minStep));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= minStep);
}
