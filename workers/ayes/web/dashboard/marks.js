// Small pictures and layouts. Each picture has a shape or a word as well as a colour.

import { h, said } from "./dom.js";
import { number } from "./words.js";

const TITLE_CHARACTERS = 160;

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

export function tally(voices) {
  const taken = Object.entries(STANCES).filter(([stance]) => voices[stance]);
  return taken.map(([stance, word]) => `${number(voices[stance])} ${word}`).join(" · ") || "No voices";
}

export function bar(voices) {
  const part = (stance) => voices[stance] > 0 && h(`span.fill.${stance}`, { style: `flex-grow: ${voices[stance]}` });
  return h("span.bar", { role: "img", "aria-label": tally(voices) }, Object.keys(STANCES).map(part));
}

/** A line in steps through [x, value] points, with x from 0 to 100. It fills its box from `low` to `high`. */
export function trace(points, low, high) {
  const y = (value) => (100 * (high - value)) / (high - low);
  const line = `${points[0][0]},${y(points[0][1])}${points.map(([x, value]) => `H${x}V${y(value)}`).join("")}H100`;
  return h(
    "svg.trace",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
    h("path.area", { d: `M${points[0][0]},${y(0)}L${line}V${y(0)}Z` }),
    h("line", { x1: 0, x2: 100, y1: y(0), y2: y(0) }),
    h("path.line", { d: `M${line}` }),
    h("path.point", { d: `M100,${y(points.at(-1)[1])}h0` }),
  );
}

/** Each row is its key and then its cells. A table that is too wide scrolls, by keyboard too, unless it `stacks` its cells. */
export function table(name, headers, rows, { stacks = false } = {}) {
  const head = h("thead", h("tr", headers.map((header) => h("th", { scope: "col" }, header))));
  const cell = (content, index) => h("td", { "data-label": headers[index + 1] }, content);
  const row = ([key, first, ...rest]) => h("tr", { key }, h("th", { scope: "row" }, first), rest.map(cell));
  return h(stacks ? "div.table.stacks" : "div.table", { tabindex: 0, role: "group", "aria-label": name }, h("table", head, h("tbody", rows.map(row))));
}

/** Of [name, value] pairs. One that is false, or has no value, is left out. */
export function facts(pairs) {
  const fact = ([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value));
  return h("dl.facts", pairs.filter((pair) => pair?.[1]).map(fact));
}

export const part = (id, title, ...children) => h("div.part", { id, key: id, tabindex: -1 }, h("h3", title), children);

export function showPart(id) {
  document.getElementById(id).focus({ preventScroll: true });
  document.getElementById(id).scrollIntoView();
}

/** `show` of a text. A long one shows only its start, until it is unfolded. */
export function folded(text, show, noun, mostCharacters, mostLines = Infinity) {
  const start = [...text.slice(0, 2 * mostCharacters)].slice(0, mostCharacters).join("").split("\n").slice(0, mostLines).join("\n");
  if (start.trimEnd() === text.trimEnd()) return show(said(text));
  return h("div.fold", show([said(start), "…"]), h("details", h("summary", `The whole ${noun}`), show(said(text))));
}

export function heading(title, status, subtitle) {
  const name = folded(title, (text) => h("h2", text), "title", TITLE_CHARACTERS);
  return h("div.title", h("div", name, subtitle && h("p.quiet", subtitle)), status && badge(status));
}

export function outLink(url, text) {
  return /^https?:\/\//i.test(url) && h("a", { href: url, target: "_blank", rel: "noreferrer" }, said(text));
}
