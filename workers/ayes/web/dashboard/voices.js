// Who stands where in a thread, how each comment was read, and whose latest comment does not count.

import { address } from "./address.js";
import { choice, search, sum } from "./browser.js";
import { h, listed, said } from "./dom.js";
import { paged } from "./lists.js";
import { STANCES, badge, part } from "./marks.js";
import { number, percent } from "./words.js";

/** The fields of the address that belong to one thread, and must not follow the user into the next. */
export const NO_VOICE_FILTERS = { stance: "", standing: "", group: "", person: "" };

const STANDINGS = { "": "Any standing", binding: "Binding", advisory: "Advisory", stale: "Stale", unclear: "Unclear", late: "Late", earlier: "Before the vote" };
const UNCLEAR = ["caution", "?", "unclear"];
const REASONS = {
  no_marker: "has no vote in it",
  conditional: "supports on a condition",
  mixed: "votes for both sides",
  on_a_remark: "answers a remark, and not the proposal",
  under_an_objection: "is a bare +1 under an objection",
  under_an_unclear_comment: "is a bare +1 under a comment that is unclear or gone",
  unverified: "opposes, and the platform cannot tell whether they may",
  outranked: "is too weak to replace their earlier voice",
  withdrawn: "takes their voice back",
  late: "came after the deadline",
  edited_late: "was edited after the deadline",
  refused: "was refused as invalid",
  ruled_out: "was ruled to be no vote",
  earlier: "came before the vote opened",
};

/** Says that a person or a model, and not the author, gave a comment its stance. */
export function provenance({ read_from: readFrom, by, reason, model, confidence }) {
  const note = (mark, ...words) => [badge(mark), " ", words];
  if (readFrom === "ruling") return note(["neutral", "§", "ruled"], by && ["by ", said(by)], reason && [": ", said(reason)]);
  return readFrom === "model" && note(["neutral", "≈", "model"], said(model), confidence != null && `, ${percent(confidence)} sure`);
}

/** `vote` is the thread's VoteView, if it has one. */
export function voiceParts(score, thread, vote) {
  const { stance, standing, group, person } = { ...address(), ...(!score.vote && { standing: "" }) };
  const heard = sum(Object.values(score.voices));
  const voices = thread.list("voices", "author_id", { stance, standing, group, search: person }, { scansAuthors: Boolean(person) });
  const total = standing || group || person ? null : stance ? score.voices[stance] : heard;
  const decided = vote?.vote.result && new Map(vote.voices.map((voice) => [voice.author_id, voice]));
  const show = (chip, none) => (items, isCut) => (items.length ? h("ul.voices", items.map(chip)) : !isCut && h("p.quiet", none));
  const stances = Object.entries(STANCES).map(([value, word]) => [value, `${number(score.voices[value])} ${word}`]);
  const groups = [...new Set([...Object.keys(score.groups), group].filter(Boolean))].map((name) => [name, name]);
  return [
    part(
      "voices",
      decided ? "Who stands where now" : "Who stands where",
      decided && h("p.quiet", "These follow the discussion as it goes on. They do not change the decision above."),
      h(
        "div.controls",
        search("Find a person", "person"),
        choice("Stance", "stance", [["", "Any stance"], ...stances]),
        score.vote && choice("Standing", "standing", Object.entries(STANDINGS)),
        groups.length > 0 && choice("Group", "group", [["", "Any group"], ...groups]),
      ),
      paged(voices, "voices", total, show((voice) => voiceChip(voice, decided, vote?.voices_truncated), total === heard ? "Nobody has a voice." : "No voice matches.")),
    ),
    part(
      "uncounted",
      "Latest comments that are not counted",
      paged(thread.list("uncounted", "author_id", { search: person }, { scansAuthors: true }), "people", null, show((each) => uncountedChip(each, vote), "None.")),
    ),
  ];
}

function voiceChip(voice, decided, isDecisionCut) {
  const then = decided && decided.get(voice.author_id);
  const standing = voice.standing === "unclear" ? badge(UNCLEAR) : voice.standing && STANDINGS[voice.standing].toLowerCase();
  const notes = [
    ["in ", said(voice.comment_id), voice.draft && [" on ", said(voice.draft)]],
    // A standing is under the present terms, and so says nothing of a vote that has ended.
    !decided ? standing : !then ? !isDecisionCut && "not in the decision" : then.stance === voice.stance ? then.standing : h("b", `was ${STANCES[then.stance]} at the decision`),
    voice.group && said(voice.group),
    voice.weight !== 1 && `×${voice.weight}`,
    voice.read_from === "text" ? "from the text" : provenance(voice),
  ];
  return h(
    "li",
    { key: voice.author_id },
    [h(`span.fill.${voice.stance}`), h("b", said(voice.author_id)), ` ${STANCES[voice.stance]} `],
    h("span.quiet", listed(notes.filter(Boolean), " · ")),
  );
}

function uncountedChip({ author_id: name, comment_id: comment, reason, ruling }, vote) {
  const notes = [["comment ", said(comment), " ", REASONS[reason] ?? reason], vote?.unclear.includes(name) && badge(UNCLEAR), ruling && provenance(ruling)];
  return h("li", { key: name }, h("b", said(name)), " ", h("span.quiet", listed(notes.filter(Boolean), " · ")));
}
