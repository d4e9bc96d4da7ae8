// A gate's rounds: a grid of executors, and for each round who differed and how.

import { hrefOf } from "./address.js";
import { compared, quoted } from "./differences.js";
import { h, names, said } from "./dom.js";
import { badge, part, table } from "./marks.js";
import { clock } from "./words.js";

const CELLS = {
  agreed: ["support", "✓", "agreed"],
  differs: ["oppose", "≠", "differs"],
  split: ["caution", "⇄", "contested"],
  error: ["oppose", "!", "error"],
  silent: ["block", "✕", "silent"],
  replied: ["neutral", "●", "replied"],
  awaited: ["caution", "○", "awaited"],
  cancelled: ["neutral", "–", "cancelled"],
};
const OUTCOMES = { open: "running", pass: "passed", clarify: "failed, so all are asked again", replan: "failed, and was the last", cancelled: "cancelled" };
const FAULTS = { error: "reported ", contradiction: "gave two different echoes", empty: "read nothing" };
const PROBLEMS = { contested: "was asked again about ", differs: "differed on ", absent: "gave no value for ", wrong_type: "gave a wrong type for ", not_a_choice: "went outside the choices for " };
const DISPUTES = ["contested", "differs"];
const NOT_COUNTED = {
  not_opened: "the gate had had no opening",
  not_on_roster: "not on the roster",
  late: "after its round",
  wrong_round: "that round was not running",
  repeat: "a repeat",
  after_verdict: "after the verdict",
};

export function roundParts(gate) {
  const { terms, rounds } = gate;
  const splits = rounds.map((round) => splitKeys(round, terms));
  const cells = (name) => rounds.map((round, index) => badge(CELLS[standing(name, round, splits[index])]));
  const rows = terms.executors.map((name) => [name, h("a", { href: hrefOf({ view: "gates", executor_id: name }) }, said(name)), ...cells(name)]);
  return [
    part("rounds", "Rounds", table("Rounds", ["Executor", ...rounds.map(({ round }) => `Round ${round}`)], rows)),
    rounds.map((round, index) =>
      part(
        `round-${round.round}`,
        [`Round ${round.round}: ${OUTCOMES[round.outcome]}`, round.ended_at && `, at ${clock(round.ended_at)}`],
        h("ul.notes", findings(round, gate, splits[index])),
        round.echoes.length > 0 && h("details", h("summary", `Its echoes (${round.echoes.length})`), echoes(round, terms)),
      ),
    ),
  ];
}

const own = (items, executor) => items.filter((item) => item.executor_id === executor);

const problemsOf = (round, executor) => (Object.hasOwn(round.problems, executor) ? round.problems[executor] : []);

const hasReplied = (round, executor) => own(round.echoes, executor).some((echo) => echo.counted);

const hasFailed = (round, executor) => own(round.faults, executor).some((fault) => fault.kind === "error");

/** Whoever a cancel cut short still had time. */
const silent = (round) => ((round.outcome ?? round.route) === "cancelled" ? [] : round.missing);

/** Those with several readings and no expected value. Nobody is blamed for them, though a stored gate may say "differs". */
function splitKeys(round, terms) {
  const disputed = Object.values(round.problems).flat().filter(({ kind }) => DISPUTES.includes(kind));
  return round.disagreeing_keys.filter((key) => !terms?.expected_keys.includes(key) && disputed.some((each) => each.key === key));
}

function standing(executor, round, splits) {
  if (silent(round).includes(executor)) return "silent";
  if (!hasReplied(round, executor)) return round.outcome === "cancelled" ? "cancelled" : "awaited";
  if (hasFailed(round, executor)) return "error";
  const isOwnFault = ({ key, kind }) => !DISPUTES.includes(kind) || !splits.includes(key);
  if (own(round.faults, executor).length || problemsOf(round, executor).some(isOwnFault)) return "differs";
  if (splits.length) return "split";
  return ["open", "cancelled"].includes(round.outcome) || round.problems_truncated ? "replied" : "agreed";
}

/** Of a round or of a verdict. What has no diff, being sealed or cut, is still named by its key. */
export function findings(round, { terms, sealed }, splits = []) {
  const note = (executor, ...words) => h("li", h("b", said(executor)), " ", words);
  const key = (name) => h("code", said(name));
  const diffs = round.diffs.filter((diff) => diff.actual !== null && !hasFailed(round, diff.executor_id));
  const difference = (diff) => {
    const isExpected = terms?.expected_keys.includes(diff.key);
    const yardstick = terms ? isExpected && ", not the expected " : ", not ";
    const isJson = terms?.compare[diff.key] === "json";
    const differs = (each) => each.key === diff.key && JSON.stringify(each.actual) !== JSON.stringify(diff.actual);
    const counterpart = diff.expected ?? diffs.find(differs)?.actual ?? diff.actual;
    const other = diff.expected !== null && yardstick && [yardstick, compared(diff.expected, diff.actual, isJson)];
    return note(diff.executor_id, "read ", key(diff.key), " as ", compared(diff.actual, counterpart, isJson), other);
  };
  const unshown = ([executor, problems]) => {
    const shown = own(diffs, executor).map((diff) => diff.key);
    const rest = problems.filter((problem) => !shown.includes(problem.key) && !(DISPUTES.includes(problem.kind) && splits.includes(problem.key)) && !(problem.kind === "absent" && hasFailed(round, executor)));
    return rest.map((problem) => note(executor, PROBLEMS[problem.kind], key(problem.key)));
  };
  return [
    ...splits.map((name) => h("li", "Readings of ", key(name), " differ, and none was expected.")),
    ...diffs.map(difference),
    ...Object.entries(round.problems).flatMap(unshown),
    ...round.faults.map((fault) => note(fault.executor_id, FAULTS[fault.kind], fault.error && (sealed ? "an error" : quoted(fault.error)))),
    silent(round).length > 0 && h("li", "Silent: ", names(round.missing)),
    (round.diffs_truncated || round.problems_truncated) && h("li", "Some findings are left out, being past 256 KiB."),
  ].filter(Boolean);
}

export function reading(values, terms) {
  const line = ([key, value]) => h("li", h("code", said(key)), " ", quoted(value, terms?.compare[key] === "json"));
  return h("ul", Object.entries(values).map(line));
}

function echoes(round, terms) {
  const row = (echo) => [
    echo.offset,
    said(echo.executor_id),
    clock(echo.logged_at),
    echo.counted ? "yes" : `no: ${NOT_COUNTED[echo.reason]}`,
    [echo.error && ["error ", quoted(echo.error)], reading(echo.reading, terms)],
  ];
  return table(`Echoes of round ${round.round}`, ["Executor", "Logged", "Counted", "Reading"], round.echoes.map(row));
}
