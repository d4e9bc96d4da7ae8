// How gates have gone, by executor and by key.

import { h, listed, said } from "./dom.js";
import { loaded, watchRoute } from "./live.js";
import { facts, heading, part, table } from "./marks.js";
import { number, percent } from "./words.js";

const named = (name) => (name === null ? "(all others)" : said(name));

export function reportPanel() {
  const title = heading("Report on gates", null, "Of all gates with a verdict. Choose a gate to see its rounds.");
  return h("div.parts", { key: "report" }, title, loaded(watchRoute("v1/reports/gates"), (report) => report && details(report)));
}

function details(report) {
  const times = Object.entries(report.seconds_to_verdict ?? {}).map(([name, seconds]) => `${name} ${number(seconds)} s`);
  const row = (each) => [
    `${each.executor_id === null}${each.executor_id}`,
    named(each.executor_id),
    ...[each.rounds, each.contested, each.misreads, each.errors, each.silences].map(number),
    h("span.wrap", listed(each.keys.map(({ key, misreads }) => [named(key), ` (${number(misreads)})`]))),
  ];
  return [
    facts([
      ["Gates", ["passed", "replanned", "cancelled", "open"].map((route) => `${number(report[route])} ${route}`).join(", ")],
      ["Pass rate", report.pass_rate !== null && percent(report.pass_rate)],
      ["Clarified", report.passed > 0 && `${number(report.passed_after_clarify)} of the passes`],
      ["Verdict in", times.join(", ")],
    ]),
    report.executors.length > 0 &&
      part("executors", "By executor", table("Executors", ["Executor", "Rounds", "Contested", "Misreads", "Errors", "Silences", "Keys misread"], report.executors.map(row))),
  ];
}
