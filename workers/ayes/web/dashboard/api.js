// Talks to the worker. The token travels in a header, and never in an address.

const PATIENCE_MS = 20_000; // A worker gives up on an index after 15 seconds.

let clockSkew = 0;

export class Locked extends Error {}

/** The worker's time, in case this machine's is wrong. */
export const now = () => Date.now() + clockSkew;

/** Relative, so that the page works under a proxy's prefix. */
export function urlOf(path, query = {}) {
  const url = new URL(path, location);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  return url.href;
}

function ask(url, patience) {
  const token = sessionStorage.getItem("token");
  return fetch(url, { signal: patience && AbortSignal.timeout(patience), headers: token ? { Authorization: `Bearer ${token}` } : {} });
}

/** Saves an answer as a file. A plain link could not send the token. */
export async function download(url, name) {
  const response = await ask(url);
  if (!response.ok) throw new Error((await response.json()).detail);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), PATIENCE_MS);
}

/** The answer, or null if there is no such thing. An error's message is for people. */
export async function get(path, query, patience = PATIENCE_MS) {
  const response = await ask(urlOf(path, query), patience).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (!body) throw new Error("The worker that serves this page does not answer.");
  const skew = Date.parse(response.headers.get("Date")) + 500 - Date.now();
  clockSkew = Math.abs(skew) > 2000 ? skew : 0; // The header is exact only to the second.
  if (response.ok) return body;
  if (response.status === 404) return null;
  if (response.status === 401) throw new Locked(sessionStorage.getItem("token") ? "That was refused: it is not this Ayes's token." : "");
  throw new (response.status === 403 ? Locked : Error)(body.detail ?? `The answer was a ${response.status}.`);
}
