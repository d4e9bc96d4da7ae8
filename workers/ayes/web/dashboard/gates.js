// Which gates are shown: the one asked for, then open ones, then the latest that are known.

import { get, list, loader } from "./api.js";
import { byId, h, said, show } from "./dom.js";
import { gateCard } from "./gate.js";

const PAGE = 6;
const LISTED = 200;

const known = new Map(); // by id: whether it is open, and when it last stirred
let views = new Map();
let room = PAGE;
let asked = null;
let listAll = 1; // how many times the whole list has been asked for since it was read
let more = false;

const filter = () => byId("gate-status").value;

export function onGateEvent({ gate_id: id, route }) {
  known.set(id, { status: route ?? "open", time: Date.now() });
  if (known.size > room + 10 * LISTED) for (const [old] of ranked().slice(room + LISTED)) known.delete(old);
  loadGates();
}

export function reloadGates() {
  listAll += 1;
  loadGates();
}

export function moreGates() {
  room += PAGE;
  reloadGates();
}

export function findGate(id) {
  asked = id || null;
  loadGates();
}

/** An echo publishes nothing until it ends a round, so open gates are polled. */
export const loadGates = loader(async () => {
  if (listAll) {
    const listing = listAll;
    more = await learn(filter(), room);
    listAll -= listing;
  }
  await learn("open", 1);
  const ids = ranked().filter(([, gate]) => !filter() || gate.status === filter()).map(([id]) => id);
  const shown = [...new Set([...(asked === null ? [] : [asked]), ...ids.slice(0, room)])];
  const view = (id) => (views.get(id)?.verdict ? views.get(id) : get("v1/gates/-", { id }));
  views = new Map(await Promise.all(shown.map(async (id) => [id, await view(id)])));
  for (const gate of views.values()) if (gate) note(gate);
  byId("more-gates").hidden = !more && ids.length <= room;
  drawGates();
});

export function drawGates() {
  const card = ([id, gate]) => (gate ? gateCard(gate) : h("p.card.empty", "No gate has the id ", said(id), "."));
  const empty = filter() ? "No gate has this status." : "No gates yet. They appear as plans are sent.";
  show(byId("gates"), views.size ? [...views].map(card) : h("p.card.empty", empty));
}

/** Lists at least so many gates, and says whether there are more. */
async function learn(status, least) {
  let page = {};
  for (let found = 0; found < least && page.next !== null; found += page.items.length) {
    page = await list("v1/gates", { status, cursor: page.next }, LISTED);
    page.items.forEach(note);
  }
  return page.next !== null;
}

function note(gate) {
  known.set(gate.gate_id, { status: gate.status, time: Date.parse(gate.decided_at ?? gate.opened_at) });
}

function ranked() {
  const isOpen = (gate) => gate.status === "open";
  return [...known].sort(([, one], [, other]) => isOpen(other) - isOpen(one) || other.time - one.time);
}
