// Requests to the server, and the page's own routes.

const DEFAULT_TIMEOUT_MS = 15000;

/** Returns `path` with the parameters that have a value. */
export function makeUrl(path, parameters = {}) {
  const entries = Object.entries(parameters).filter(([, value]) => value || value === 0);
  return entries.length ? `${path}?${new URLSearchParams(entries)}` : path;
}

export function makeRoute(viewName, parameters) {
  return makeUrl(`#/${viewName}`, parameters);
}

export function fetchJson(path, parameters, timeoutMs = DEFAULT_TIMEOUT_MS) {
  return sendRequest(makeUrl(path, parameters), { signal: AbortSignal.timeout(timeoutMs) });
}

export function postJson(path, body) {
  return sendRequest(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(DEFAULT_TIMEOUT_MS),
  });
}

async function sendRequest(path, options) {
  // `fetch` refuses a relative URL if the page's own has a password, which `origin` omits.
  const response = await fetch(new URL(path, location.origin + location.pathname), options);
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `the server answered with status ${response.status}`);
}
