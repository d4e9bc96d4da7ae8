// The list of gates, beside the chosen gate or the report on them all.

import { address, hrefWith } from "./address.js";
import { browser, search, statusChoice, totalOf, watchRows } from "./browser.js";
import { h, said } from "./dom.js";
import { firstSteps } from "./first-steps.js";
import { gatePanel } from "./gate.js";
import { GATE_STATUSES, badge } from "./marks.js";
import { reportPanel } from "./report.js";
import { count, relative } from "./words.js";

const FILTERS = { thread_id: "Of the thread ", executor_id: "That asked ", key: "With a misreading of " };

function filter([field, words]) {
  return address()[field] && h("p.filter", words, h("b", said(address()[field])), ". ", h("a", { href: hrefWith({ [field]: "" }) }, "Show all"));
}

export function gatesView() {
  const { gate, status, thread_id, executor_id, key, search: text } = address();
  const list = watchRows("gate", { status, thread_id, executor_id, key, search: text, sort: "newest" });
  const isSearch = Boolean(text || executor_id || key);
  const isNew = !isSearch && totalOf(list.data?.totals) === 0;
  const totals = (isSearch || !thread_id) && list.data?.totals;
  return browser({
    kind: "gate",
    title: "Gates",
    list,
    total: totalOf(totals, status),
    controls: [
      search("Words of an id"),
      statusChoice(GATE_STATUSES, totals),
      Object.entries(FILTERS).map(filter),
    ],
    row,
    empty: h("p.empty", isNew ? "No gates yet." : "No gate matches."),
    isOpen: Boolean(gate),
    panel: gate ? gatePanel(gate) : isNew ? firstSteps("gate") : reportPanel(),
  });
}

function row(gate) {
  const progress = gate.status === "open" ? `round ${gate.round}, ${gate.awaiting.length} awaited` : count(gate.round + 1, "round");
  return [
    h("span.name", said(gate.gate_id)),
    badge(GATE_STATUSES[gate.status]),
    h("span.foot.quiet", h("span", "opened ", relative(gate.opened_at), gate.thread_id && [" in ", said(gate.thread_id)]), h("span", progress)),
  ];
}
