// Small pictures. Each has a shape or a word as well as a colour.

import { h } from "./dom.js";

// For each status: its tone, sign and name.
export const THREAD_STATUSES = {
  consensus_for: ["support", "✓", "Consensus for"],
  leaning_for: ["support", "↗", "Leaning for"],
  divided: ["caution", "⇄", "Divided"],
  leaning_against: ["oppose", "↘", "Leaning against"],
  consensus_against: ["oppose", "✕", "Consensus against"],
  blocked: ["block", "■", "Blocked"],
  insufficient: ["neutral", "○", "Too few voices"],
  deleted: ["neutral", "–", "Deleted"],
};
export const GATE_STATUSES = {
  open: ["caution", "●", "Open"],
  pass: ["support", "✓", "Pass"],
  replan: ["oppose", "↺", "Replan"],
  cancelled: ["neutral", "–", "Cancelled"],
};
export const STANCES = { support: "for", neutral: "neutral", oppose: "against", block: "blocking" };

export function badge([tone, sign, name]) {
  return h(`span.badge.${tone}`, h("span", { "aria-hidden": true }, sign), name);
}

export const signed = (net) => (net > 0 ? "+" : net < 0 ? "−" : "") + Math.abs(net).toFixed(2);

export function tally(voices) {
  const taken = Object.entries(STANCES).filter(([stance]) => voices[stance]);
  return taken.map(([stance, word]) => `${voices[stance].toLocaleString("en")} ${word}`).join(" · ") || "No voices";
}

export function bar(voices) {
  const part = (stance) => h(`span.fill.${stance}${voices[stance] ? "" : ".none"}`, { style: `flex-grow: ${voices[stance]}` });
  return h("span.bar", { role: "img", "aria-label": tally(voices) }, Object.keys(STANCES).map(part));
}

/** A line through the values, filling its box from `low` to `high`. One value makes a level line. */
export function trace(values, low, high) {
  const points = values.length > 1 ? values : [...values, ...values];
  const y = (value) => (100 * (high - value)) / (high - low);
  const line = points.map((value, index) => `${(100 * index) / (points.length - 1)},${y(value)}`).join("L");
  return h(
    "svg.trace",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
    h("path.area", { d: `M0,${y(0)}L${line}L100,${y(0)}Z` }),
    h("line", { x1: 0, x2: 100, y1: y(0), y2: y(0) }),
    h("path.line", { d: `M${line}` }),
    h("path.point", { d: `M100,${y(points.at(-1))}h0` }),
  );
}

export function table(name, headers, rows) {
  const head = h("thead", h("tr", headers.map((header) => h("th", { scope: "col" }, header))));
  const row = ([first, ...rest]) => h("tr", h("th", { scope: "row" }, first), rest.map((cell) => h("td", cell)));
  return h(`table.${name}`, head, h("tbody", rows.map(row)));
}
