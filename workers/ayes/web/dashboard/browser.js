// A list with filters beside a panel for the chosen row, as threads and gates both have.

import { address, go, hrefWith } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { paged, watchList } from "./lists.js";
import { reload } from "./live.js";
import { number } from "./words.js";

const ROWS = 30;

/** Rows must not move from under a pointer or the keyboard. */
const isHeld = () => document.querySelector(`#rows:focus-within${matchMedia("(hover)").matches ? ", #rows:hover" : ""}`);

/** `kind` is "thread" or "gate". */
export function watchRows(kind, query) {
  const id = `${kind}_id`;
  async function arrange(items, before, room) {
    const fresh = new Map(items.map((item) => [item[id], item]));
    const current = (item) => fresh.get(item[id]) ?? get(`v1/${kind}s/-`, { id: item[id] });
    if (isHeld()) {
      const kept = (await Promise.all(before.map(current))).filter(Boolean);
      const shown = new Set(kept.map((item) => item[id]));
      // What belongs below the rows can be added without moving them. What belongs among them must wait.
      const below = items.findLastIndex((item) => shown.has(item[id])) + 1 || items.length;
      const waiting = items.slice(0, below).filter((item) => !shown.has(item[id])).length;
      return { items: [...kept, ...items.slice(below, below + Math.max(0, room - kept.length))], waiting };
    }
    // The chosen row stays, also once the filter would drop it.
    const place = before.findIndex((item) => item[id] === address()[kind] && !fresh.has(item[id]));
    return place >= 0 && { items: items.toSpliced(place, 0, await current(before[place])).filter(Boolean) };
  }
  return watchList(`v1/${kind}s`, query, { id, size: ROWS, arrange });
}

/** `closing` has the changes to the address that leaving a row brings. */
export function browser({ kind, title, list, total, controls, row, empty, panel, isOpen, closing = {} }) {
  const item = (each) => {
    const id = each[`${kind}_id`];
    const link = { href: hrefWith({ ...closing, [kind]: id }), "data-id": id, "aria-current": id === address()[kind] || null };
    return h("li", { key: id }, h("a", link, row(each)));
  };
  const rows = (items, isCut) => (items.length ? h("ul.card", { id: "rows" }, items.map(item)) : !isCut && h("div.card", empty));
  return h(
    isOpen ? "main.browser.open" : "main.browser",
    { key: kind },
    h(
      "section",
      { id: "list", "aria-label": title, tabindex: -1 },
      h("button.skip", { onClick: () => document.getElementById("panel").focus() }, "Skip the list"),
      h("div.controls", controls),
      h("p.quiet.held", news(list) || (isHeld() && "The rows keep their places while you are in the list.")),
      paged(list, `${kind}s`, total, rows, { hasLinks: true }),
    ),
    h(
      "section.card",
      { id: "panel", "aria-label": "Details", tabindex: -1 },
      isOpen && h("a.back", { href: hrefWith({ ...closing, view: `${kind}s`, [kind]: "" }) }, `← All ${kind}s`),
      panel,
    ),
  );
}

function news(list) {
  const { waiting, room, next } = list.data ?? {};
  function show() {
    document.getElementById("list").focus();
    document.getElementById("rows")?.scrollTo(0, 0);
    reload(list);
  }
  return waiting > 0 && h("button", { id: "new", onClick: show }, `${number(waiting)}${next && waiting >= room ? " or more" : ""} new`);
}

export function search(label, field = "search") {
  const value = address()[field] ?? "";
  const onInput = (event) => go({ [field]: event.target.value }, { replace: value !== "" });
  return h("input", { type: "search", placeholder: label, "aria-label": label, value, onInput });
}

/** `options` are pairs of a value for this field of the address, and its name. */
export function choice(label, field, options) {
  const onChange = (event) => go({ [field]: event.target.value });
  const each = options.map(([value, name]) => h("option", { value }, name));
  return h("select", { "aria-label": label, value: address()[field] ?? "", onChange }, each);
}

export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

export const totalOf = (totals, status) => totals && (status ? totals[status] : sum(Object.values(totals)));

export function statusChoice(statuses, totals) {
  const named = (status, name) => [status, totals ? `${name} (${number(totalOf(totals, status) ?? 0)})` : name];
  const options = Object.entries(statuses).map(([status, [, , name]]) => named(status, name));
  return choice("Status", "status", [named("", "Any status"), ...options]);
}
