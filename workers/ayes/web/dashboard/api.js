// Talks to the worker. The token travels in a header, which is why the stream is read with fetch.

const SILENCE_MS = 15_000; // The worker writes at least every five seconds.

let clockSkew = 0;

export class Locked extends Error {}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The worker's time, in case this machine's is wrong. */
export const now = () => Date.now() + clockSkew;

/** The answer, or null for a 404. */
export async function get(path, query = {}) {
  const response = await request(path, query, AbortSignal.timeout(SILENCE_MS));
  if (response.status === 404 || response.status === 400) return null;
  if (!response.ok) throw new Error(`${path} answered ${response.status}`);
  return response.json();
}

/** Up to `limit` more items, reading on past the empty pages that a filter can cause. */
export async function list(path, query, limit) {
  let page = { items: [], next: query.cursor };
  do page = await get(path, { ...query, limit, cursor: page.next });
  while (page.next && !page.items.length);
  return page;
}

/** Each event from now on, until the connection fails. */
export async function* stream() {
  const line = new AbortController();
  let watchdog = setTimeout(() => line.abort(), SILENCE_MS);
  try {
    const response = await request("v1/stream?topic=scores&topic=gates&start=now", {}, line.signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk; !(chunk = await reader.read()).done; ) {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => line.abort(), SILENCE_MS);
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      for (const text of lines) if (text.startsWith("data: ")) yield JSON.parse(text.slice(6));
    }
  } finally {
    clearTimeout(watchdog);
    line.abort();
  }
}

/**
 * Gives a function that asks for `load` to run. Runs never overlap, are repeated until one succeeds,
 * and leave the worker most of its time however often they are asked for.
 */
export function loader(load) {
  let wanted = false;
  let running = false;
  return async () => {
    wanted = true;
    if (running) return;
    for (running = true; wanted; ) {
      wanted = false;
      const started = performance.now();
      await load().catch(async (error) => {
        console.warn(error);
        wanted = !(error instanceof Locked);
        await sleep(1000);
      });
      await sleep(Math.min(Math.max(200, 3 * (performance.now() - started)), 3000));
    }
    running = false;
  };
}

async function request(path, query, signal) {
  const url = new URL(path, location);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const token = sessionStorage.getItem("token");
  const response = await fetch(url, { signal, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (response.status === 401) throw new Locked(token ? "That was refused: it is not this Ayes's token." : "");
  if (response.status === 403) throw new Locked((await response.json()).detail);
  const skew = Date.parse(response.headers.get("Date")) + 500 - Date.now();
  clockSkew = Math.abs(skew) > 2000 ? skew : 0; // The header is exact only to the second.
  return response;
}
