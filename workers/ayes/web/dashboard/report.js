// How gates have gone, by executor and by key.

import { hrefOf } from "./address.js";
import { h, listed, said } from "./dom.js";
import { loaded, watchRoute } from "./live.js";
import { facts, heading, part, table } from "./marks.js";
import { number, percent } from "./words.js";

/** A link to the gates of an executor, of a key, or of both. */
function named(name, filters) {
  return Object.values(filters).includes(null) ? (name === null ? "(all others)" : said(name)) : h("a", { href: hrefOf({ view: "gates", ...filters }) }, said(name));
}

export function reportPanel() {
  const title = heading("Report on gates", null, "Of all gates with a verdict. Choose a gate to see its rounds.");
  return h("div.parts", { key: "report" }, title, loaded(watchRoute("v1/reports/gates"), (report) => report && details(report)));
}

function details(report) {
  const times = Object.entries(report.seconds_to_verdict ?? {}).map(([name, seconds]) => `${name} ${number(seconds)} s`);
  const row = (each) => [
    `${each.executor_id === null}${each.executor_id}`,
    named(each.executor_id, { executor_id: each.executor_id }),
    ...[each.rounds, each.contested, each.misreads, each.errors, each.silences].map(number),
    h("span.wrap", listed(each.keys.map(({ key, misreads }) => [named(key, { key, executor_id: each.executor_id }), ` (${number(misreads)})`]))),
  ];
  const keyRow = ({ key, misreads }) => [`${key === null}${key}`, named(key, { key }), number(misreads)];
  return [
    facts([
      ["Gates", ["passed", "replanned", "cancelled", "open"].map((route) => `${number(report[route])} ${route}`).join(", ")],
      ["Pass rate", report.pass_rate !== null && percent(report.pass_rate)],
      ["Clarified", report.passed > 0 && `${number(report.passed_after_clarify)} of the passes`],
      ["False passes", report.reviewed_passes > 0 && `${number(report.false_passes)} of ${number(report.reviewed_passes)} reviewed`],
      ["Needless replans", report.reviewed_replans > 0 && `${number(report.needless_replans)} of ${number(report.reviewed_replans)} reviewed`],
      ["Verdict in", times.join(", ")],
    ]),
    report.executors.length > 0 &&
      part("executors", "By executor", table("Executors", ["Executor", "Rounds", "Contested", "Misreads", "Errors", "Silences", "Keys misread"], report.executors.map(row), { stacks: true })),
    report.keys.length > 0 && part("keys", "By key, the most misread first", table("Keys", ["Key", "Misreads"], report.keys.map(keyRow))),
  ];
}
