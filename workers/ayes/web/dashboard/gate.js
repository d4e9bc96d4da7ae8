// One gate: its plan, its thread, its times and its verdict.

import { hrefOf } from "./address.js";
import { quoted } from "./differences.js";
import { h, listed, names, said } from "./dom.js";
import { loaded, watchRoute } from "./live.js";
import { GATE_STATUSES, facts, folded, heading, part } from "./marks.js";
import { findings, reading, roundParts } from "./rounds.js";
import { moment, number, secondsUntil, span } from "./words.js";

const PLAN_CHARACTERS = 600;
const PLAN_LINES = 8;

export function gatePanel(id) {
  const show = (gate) => (gate ? details(gate) : h("p.empty", "No gate has the id ", said(id), "."));
  return h("div.parts", { key: id }, loaded(watchRoute("v1/gates/-", { id }), show));
}

function details(gate) {
  const { terms, verdict } = gate;
  const took = verdict && (Date.parse(gate.decided_at) - Date.parse(gate.opened_at)) / 1000;
  return [
    heading(gate.gate_id, GATE_STATUSES[gate.status], caveat(gate)),
    facts([
      ["Why", verdict?.contested_hint && said(verdict.contested_hint.replace(/^comprehension_\w+: /, ""))],
      ["Thread", gate.thread_id && h("a", { href: hrefOf({ thread: gate.thread_id }) }, said(gate.thread_id))],
      ["Opened", moment(gate.opened_at)],
      ["Decided", verdict && [moment(gate.decided_at), `, after ${took < 120 ? `${took} s` : span(took)}`]],
      ["Awaited", gate.awaiting.length > 0 && names(gate.awaiting)],
      ["Deadline", gate.deadline && countdown(gate.deadline)],
      ["Next round", gate.next_round_at && [countdown(gate.next_round_at), ", as an executor asked"]],
      ["Keys", terms && listed(terms.keys.map((key) => [said(key), Object.hasOwn(terms.compare, key) && ` (${terms.compare[key]})`]))],
      ["Questions", terms && asked(terms)],
      ["Rounds", terms && `at most ${terms.max_clarify_iterations + 1}, of ${number(terms.timeout_seconds)} s each`],
      ["Expected", terms?.expected_keys.length > 0 && (terms.expected ? reading(terms.expected, terms) : "hidden until the verdict")],
      ["Agreed", verdict?.agreed && reading(verdict.agreed)],
      ["Right, by review", gate.right && reading(gate.right, terms)],
    ]),
    terms?.plan && part("plan", "Plan", folded(terms.plan, (text) => h("pre", text), "plan", PLAN_CHARACTERS, PLAN_LINES)),
    terms ? roundParts(gate) : verdict && lastRound(gate),
    gate.echoes_truncated && h("p.quiet", "More echoes were ignored than are kept."),
  ];
}

function asked({ keys, questions, choices }) {
  const of = (byKey, key) => Object.hasOwn(byKey, key) && byKey[key];
  const line = (key) => h("li", h("code", said(key)), of(questions, key) && [" ", said(questions[key])], of(choices, key) && [" ", quoted(choices[key])]);
  const lines = keys.filter((key) => of(questions, key) || of(choices, key)).map(line);
  return lines.length > 0 && h("ul", lines);
}

function caveat({ purged, sealed, terms, verdict }) {
  if (purged) return "Its plan and echoes have been purged. The verdict stays, with the findings of its last round.";
  if (!terms) return verdict ? "It had no opening." : "It awaits its opening.";
  return sealed && "Readings are sealed until the verdict.";
}

function countdown(time) {
  const left = secondsUntil(time);
  return [moment(time), ", ", h("span", { role: "timer" }, left > 0 ? `${span(Math.ceil(left))} left` : "time is up")];
}

function lastRound(gate) {
  const notes = findings(gate.verdict, gate);
  return notes.length > 0 && part("last-round", `Round ${gate.round}`, h("ul.notes", notes));
}
