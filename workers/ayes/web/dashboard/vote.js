// A thread's vote: the rule, what is missing, the deadline, who is stale or awaited, and the decision.

import { h, names, said } from "./dom.js";
import { loaded } from "./live.js";
import { badge, facts, part, tally } from "./marks.js";
import { moment, number, relative, secondsUntil } from "./words.js";

const NAMES_AT_A_GLANCE = 12;
const STATES = {
  passed: ["support", "✓", "Passed"],
  failed: ["oppose", "✕", "Failed"],
  cancelled: ["neutral", "–", "Cancelled"],
  passing: ["support", "●", "Passing"],
  short: ["caution", "●", "Not passing"],
};
const CAUSES = { deadline: "at its deadline", early: "early, as soon as it passed", closed: "when it was closed" };

const stateOf = (vote) => STATES[vote.result ?? (vote.passing ? "passing" : "short")];

export function outlook(vote) {
  const isAhead = !vote.result && vote.closes_at && secondsUntil(vote.closes_at) > 0;
  return [stateOf(vote)[2].toLowerCase(), isAhead && [", closes ", relative(vote.closes_at)]];
}

export const votePart = (resource) => part("vote", "Vote", loaded(resource, (view) => view && rollCall(view)));

function rollCall(view) {
  const { vote } = view;
  const stale = view.voices.filter((voice) => voice.standing === "stale").map((voice) => voice.author_id);
  const uncounted = (view.uncounted ?? []).map((entry) => entry.author_id).filter((name) => !view.unclear.includes(name));
  const spoke = new Set([...uncounted, ...view.voices.map((voice) => voice.author_id)].map((name) => name.toLowerCase()));
  const silent = view.awaited.filter((name) => !spoke.has(name.toLowerCase()));
  return [
    h("p.verdict", badge(stateOf(vote)), " ", vote.result ? vote.result !== "cancelled" && CAUSES[view.cause] : "if it ended now"),
    facts([
      ["Rule", view.rule_in_words],
      [vote.result ? "It needed" : "It needs", view.needs.join(" and ")],
      ["Deadline", vote.closes_at ? [moment(vote.closes_at), !vote.result && deadline(view)] : !vote.result && "none"],
      ["Voters", vote.everyone_binds && "no list, so everyone binds who is not marked advisory"],
      ["Draft", view.draft && said(view.draft)],
      ["Proposer", view.proposer && said(view.proposer)],
      ["Binding groups", view.binding_groups.length > 0 && names(view.binding_groups)],
      ["Binding", tally(vote.binding)],
      ["Advisory", Object.values(vote.advisory).some(Boolean) && tally(vote.advisory)],
      ["Stale", people(vote.stale, "for another draft", stale)],
      ["Unclear", people(vote.unclear, "to be heard again", view.unclear)],
      ["Not counted", people(uncounted.length, "who spoke", uncounted)],
      ["Awaited", people(vote.awaited && vote.awaited - view.awaited.length + silent.length, vote.result ? "never heard" : "yet to vote", silent)],
    ]),
  ];
}

function deadline({ vote, hold }) {
  if (hold) return ", on hold";
  if (secondsUntil(vote.closes_at) <= 0 && vote.unmet.some((part) => part === "unclear" || part === "voters")) return ", which has passed: the vote is waiting";
  return secondsUntil(vote.closes_at) > 0 ? [", ", relative(vote.closes_at)] : ", which has passed: the decision is due";
}

function people(total, what, known) {
  if (!total) return null;
  const words = `${number(total)} ${what}`;
  const rest = total > known.length && `${known.length ? ", and " : ""}${number(total - known.length)} not named here`;
  if (known.length <= NAMES_AT_A_GLANCE) return [`${words}: `, names(known), rest];
  return h("details", h("summary", words), names(known), rest);
}
