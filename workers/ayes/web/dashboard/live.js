// Keeps what is on screen up to date, and asks for nothing else.
//
// A view calls `watch` for each thing that it shows. What a drawing did not watch is forgotten. No connection
// is held, and a hidden tab asks for nothing.

import { get, now, urlOf } from "./api.js";
import { h, paint } from "./dom.js";
import { clock } from "./words.js";

const LEAST_PAUSE_MS = 1000;
const MOST_PAUSE_MS = 15_000;
const PAUSE_PER_MS = 12; // A slow answer means a busy worker, which must keep most of its time.
const RECHECK_MS = 30_000;

let view;
let resources = new Map();
let watched = new Map();
let frame = null;

export function start(page) {
  view = page;
  setInterval(refreshDue, 200);
  setInterval(drawSoon, 1000); // for countdowns
  draw();
}

export function draw() {
  watched = new Map();
  paint(view());
  resources = watched;
  refreshDue();
}

/**
 * Gives the resource under `key`, with the `data` that `load` last gave and any `error` since.
 * With a `version`, it is loaded again when that changes, and otherwise seldom.
 */
export function watch(key, load, { version, mostPause = MOST_PAUSE_MS } = {}) {
  const resource = watched.get(key) ?? resources.get(key) ?? { due: 0 };
  watched.set(key, Object.assign(resource, { load, version, mostPause }));
  return resource;
}

export const watchRoute = (path, query, options) => watch(urlOf(path, query), () => get(path, query), options);

export function reload(resource) {
  resource.isWanted = true;
  draw();
}

/** `show` of the data, below a word on why it is old or missing. */
export function loaded({ data, error, loadedAt }, show) {
  return [
    error && h("p.stale", loadedAt && `Not updated since ${clock(loadedAt)}. `, error.message),
    data === undefined ? !error && h("p.quiet.loading", "Loading…") : show(data),
  ];
}

function drawSoon() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

function refreshDue() {
  const time = performance.now();
  for (const resource of document.hidden ? [] : resources.values()) {
    const isCurrent = resource.version !== undefined && resource.version === resource.held && time < resource.recheck;
    if (!resource.isLoading && (resource.isWanted || (time >= resource.due && !isCurrent))) refresh(resource);
  }
}

async function refresh(resource) {
  const [began, version] = [performance.now(), resource.version];
  Object.assign(resource, { isLoading: true, isWanted: false });
  try {
    const data = await resource.load(resource);
    Object.assign(resource, { data, error: null, held: version, loadedAt: now(), recheck: began + RECHECK_MS });
  } catch (error) {
    Object.assign(resource, { error, recheck: 0 });
  }
  const pause = Math.max(LEAST_PAUSE_MS, PAUSE_PER_MS * (performance.now() - began));
  Object.assign(resource, { isLoading: false, due: performance.now() + Math.min(pause, resource.mostPause) });
  drawSoon();
}
