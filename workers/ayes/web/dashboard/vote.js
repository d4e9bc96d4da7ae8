// A thread's vote: the rule, what is missing, the deadline, who stands where, and each decision.

import { download, urlOf } from "./api.js";
import { sum } from "./browser.js";
import { h, listed, names, said } from "./dom.js";
import { paged } from "./lists.js";
import { draw, loaded } from "./live.js";
import { STANCES, badge, facts, part } from "./marks.js";
import { provenance } from "./voices.js";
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

/** `decisions` is the list of them, if the thread has had earlier votes. */
export function votePart(resource, decisions) {
  const { number: present = 1 } = resource.data ?? {};
  const earlier = (items) => items.filter((each) => each.number < present).map(earlierVote);
  return part(
    "vote",
    present > 1 ? `Vote ${present}` : "Vote",
    loaded(resource, (view) => view && [h("p.verdict", verdict(view)), rollCall(view), footnote(view, resource)]),
    decisions && paged(decisions, "votes", null, earlier),
  );
}

function verdict({ vote, cause, by, reason }) {
  const how = vote.result ? vote.result !== "cancelled" && CAUSES[cause] : "if it ended now";
  return [badge(stateOf(vote)), " ", how, by && [" by ", said(by)], reason && [": ", said(reason)]];
}

function earlierVote(decision) {
  return h("details.earlier", { key: decision.id }, h("summary", `Vote ${decision.number}: `, verdict(decision)), rollCall(decision));
}

function footnote({ vote, thread_id: id }, resource) {
  const href = urlOf("v1/threads/-/record", { id });
  async function onClick(event) {
    event.preventDefault();
    resource.failure = await download(href, "record.jsonl").catch((error) => error.message);
    draw();
  }
  return h(
    "p.quiet",
    vote.result && "The result, the rule, the counts and these names are frozen. Later comments change only the score below. ",
    [h("a", { href, onClick }, "The record"), " lets anyone recount with ", h("code", "ayes replay"), "."],
    resource.failure && h("span", { role: "alert" }, " It could not be saved: ", resource.failure),
  );
}

/** A row for each side of the voices with this standing: how many, their weight if that differs, and who. */
function sides(view, standing, counts) {
  const voices = view.voices.filter((voice) => voice.standing === standing);
  const isWeighted = voices.some((voice) => (voice.weight ?? 1) !== 1);
  const name = (voice) => [said(voice.author_id), isWeighted && ` ×${voice.weight}`, provenance(voice) && h("span.quiet", " (", provenance(voice), ")")];
  function side([stance, word]) {
    const known = voices.filter((voice) => voice.stance === stance);
    const weight = isWeighted && known.length === counts[stance] ? `, weighing ${number(sum(known.map((voice) => voice.weight)))}` : "";
    return counts[stance] > 0 && h("li", people(counts[stance], word + weight, known, name));
  }
  return Object.values(counts).some(Boolean) && h("ul", Object.entries(STANCES).map(side));
}

function rollCall(view) {
  const { vote } = view;
  const stale = view.voices.filter((voice) => voice.standing === "stale").map((voice) => voice.author_id);
  const uncounted = (view.uncounted ?? []).map((entry) => entry.author_id).filter((name) => !view.unclear.includes(name));
  const spoke = new Set([...uncounted, ...view.voices.map((voice) => voice.author_id)].map((name) => name.toLowerCase()));
  const silent = view.awaited.filter((name) => !spoke.has(name.toLowerCase()));
  return facts([
    ["Rule", view.rule_in_words],
      [vote.result ? "It needed" : "It needs", view.needs.join(" and ")],
    ["Opened", vote.opens_at && moment(vote.opens_at)],
    ["Deadline", vote.closes_at ? [moment(vote.closes_at), !vote.result && deadline(view)] : !vote.result && "none"],
    ["Voters", vote.everyone_binds && "no list, so everyone binds who is not marked advisory"],
    ["Draft", view.draft && said(view.draft)],
    ["Proposer", view.proposer && said(view.proposer)],
    ["Binding groups", view.binding_groups?.length > 0 && names(view.binding_groups)],
    ["Binding", sides(view, "binding", vote.binding) || "No voices"],
    ["Advisory", sides(view, "advisory", vote.advisory)],
    ["Stale", people(vote.stale, "for another draft", stale)],
    ["Unclear", people(vote.unclear, vote.result ? "at the end" : "to be heard again", view.unclear)],
    ["Not counted", people(uncounted.length, "who spoke", uncounted)],
    ["Awaited", people(vote.awaited && vote.awaited - view.awaited.length + silent.length, vote.result ? "never heard" : "yet to vote", silent)],
  ]);
}

function deadline({ vote, hold }) {
  if (hold) return ", on hold";
  if (secondsUntil(vote.closes_at) <= 0 && vote.unmet.some((part) => part === "unclear" || part === "voters")) return ", which has passed: the vote is waiting";
  return secondsUntil(vote.closes_at) > 0 ? [", ", relative(vote.closes_at)] : ", which has passed: the decision is due";
}

function people(total, what, known, name = said) {
  if (!total) return null;
  const words = `${number(total)} ${what}`;
  const rest = total > known.length && `${known.length ? ", and " : ""}${number(total - known.length)} not named here`;
  if (known.length <= NAMES_AT_A_GLANCE) return [`${words}: `, listed(known.map(name)), rest];
  return h("details", h("summary", words), listed(known.map(name)), rest);
}
