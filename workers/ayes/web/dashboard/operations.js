// Kafka, each worker, lag, and the latest dead letters.

import { hrefOf } from "./address.js";
import { sum } from "./browser.js";
import { h, said } from "./dom.js";
import { trusted } from "./health.js";
import { loaded, watchRoute } from "./live.js";
import { badge, facts, table } from "./marks.js";
import { clock, count, moment, number } from "./words.js";

const ANSWERS = ["support", "✓", "Answers"];
const SILENT = ["oppose", "✕", "No answer"];
const STOPPED = ["oppose", "■", "Stopped"];

const card = (id, title, ...children) => h("section.card.parts", { id, "aria-label": title }, h("h2", title), children);

export function operationsView(health) {
  const unknown = h("p.quiet", "Unknown.");
  const status = trusted(health);
  const letters = watchRoute("internal/dead-letters", {}, { version: health.data?.kafka.dead_letters ?? "unknown" });
  return h(
    "main.operations",
    { key: "operations" },
    card("kafka", "Kafka", status ? kafka(status.kafka) : unknown),
    card("workers", "Workers", status ? workers(status) : unknown),
    card("dead-letters", "Dead letters", loaded(letters, deadLetters)),
  );
}

function kafka({ reachable, lag_records: lag, unowned_partitions: unowned }) {
  return facts([
    ["Brokers", badge(reachable ? ANSWERS : SILENT)],
    ["Lag", lag === null ? "unknown" : `${count(lag, "event")} past the committed offsets`],
    ["Partitions with no worker", unowned ? unowned.join(", ") || "none" : "unknown"],
  ]);
}

function workers({ workers, gone }) {
  const row = ({ url, partitions, figures, rate }) => [
    url,
    said(url),
    badge(figures ? (figures.stopped.length ? STOPPED : ANSWERS) : SILENT),
    h("span.wrap", partitions.join(", ")),
    ...[figures && Math.round(rate), figures?.lag_records, figures?.open_gates, figures?.dead_letters].map((value) => (value == null ? "unknown" : number(value))),
  ];
  const goneRow = ({ url, seenAt }) => [url, said(url), badge(["oppose", "–", `Gone since ${clock(seenAt)}`]), "none", ...Array(4).fill("–")];
  const headers = ["Worker", "State", "Partitions", "Events/s", "Lag", "Open gates", "Dead letters since its start"];
  return table("Each worker", headers, [...workers.map(row), ...gone.map(goneRow)], { stacks: true });
}

function deadLetters({ items, causes, has_more: hasMore, are_all_counted: areAllCounted }) {
  if (!items.length) return h("p.quiet", "None: Kafka holds no refused event.");
  const link = (kind, id) => id && h("span.wrap", `${kind} `, h("a", { href: hrefOf({ [kind]: id }) }, said(id)));
  const row = ({ id, time, cause, reason, gate_id: gate, thread_id: thread }) =>
    [id, moment(time), said(cause ?? "unknown"), link("gate", gate) || link("thread", thread) || "–", h("span.wrap", said(reason)), said(id)];
  const counted = sum(causes.map(([, total]) => total));
  return [
    h("ul.totals", { id: "causes" }, causes.map(([cause, total]) => h("li", h("b", number(total)), " ", said(cause ?? "unknown")))),
    !areAllCounted && h("p.quiet", `These counts are of the latest ${number(counted)}.`),
    table("Latest dead letters", ["Time", "Cause", "Of", "Reason", "Topic, partition and offset"], items.map(row), { stacks: true }),
    h("p.quiet", hasMore && `The latest ${items.length}. `, h("code", "ayes dead-letters"), " shows them all with their events, and can send them again."),
  ];
}
