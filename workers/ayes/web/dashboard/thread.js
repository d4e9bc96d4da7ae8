// One thread: its vote, its score over time, its groups, its voices and its sources.

import { go, hrefOf } from "./address.js";
import { h, listed, said } from "./dom.js";
import { paged, watchList } from "./lists.js";
import { loaded, watchRoute } from "./live.js";
import { STANCES, THREAD_STATUSES, badge, bar, heading, outLink, part, showPart, table, tally, trace } from "./marks.js";
import { sourcesOfSides } from "./sources.js";
import { voiceParts } from "./voices.js";
import { votePart } from "./vote.js";
import { count, decimal, moment, number, percent, relative, signed } from "./words.js";

const ROWS = 20;
const MOST_SCANNED_LIVE = 1000; // A list that looks at more authors than this is not read again at every comment.

export function threadPanel(id) {
  const show = (score) => (score ? details(score) : h("p.empty", "No thread has the id ", said(id), "."));
  return h("div.parts", { key: id }, loaded(watchRoute("v1/threads/-", { id }), show));
}

function details(score) {
  const { thread_id: id } = score;
  // The whole score, since a revision comes round again after a wipe.
  const version = JSON.stringify(score);
  const thread = {
    route: (name) => watchRoute(`v1/threads/-/${name}`, { id }, { version }),
    list(name, field, query, { scansAuthors = false } = {}) {
      const isCostly = scansAuthors && score.participants > MOST_SCANNED_LIVE;
      return watchList(`v1/threads/-/${name}`, { id, ...query }, { id: field, size: ROWS, version: isCostly ? "seldom" : version });
    },
  };
  const about = [
    score.title && said(id),
    count(score.comments, "comment"),
    count(score.participants, "participant"),
    score.last_comment_at && ["last comment ", relative(score.last_comment_at)],
    outLink(score.url, "Discussion"),
    score.proposal && ["proposal ", outLink(score.proposal, score.proposal) || said(score.proposal)],
    h("a", { href: hrefOf({ view: "gates", thread_id: id }) }, "Its gates"),
  ];
  const vote = score.vote && thread.route("vote");
  const contents = {
    groups: score.groups_total > 0 && "Groups",
    voices: score.comments > 0 && "Voices",
    uncounted: score.comments > 0 && "Not counted",
    "sources-support": score.sources > 0 && "Sources for",
    "sources-oppose": score.sources > 0 && "Sources against",
  };
  const jump = ([part, name]) => name && h("button", { onClick: () => showPart(part) }, name);
  return [
    heading(score.title ?? id, THREAD_STATUSES[score.status], listed(about.filter(Boolean), " · ")),
    score.comments > 0 && h("div.contents", { role: "group", "aria-label": "Parts of this thread" }, Object.entries(contents).map(jump)),
    vote && votePart(vote, score.vote.number > 1 && thread.list("decisions", "id")),
    score.voices.block > 0 && blockers(score, thread),
    score.comments > 0 && standing(score, thread),
    score.groups_total > 0 && groups(score, thread),
    (score.comments > 0 || score.vote) && voiceParts(score, thread, vote?.data),
    score.sources > 0 && sourcesOfSides(score, thread),
  ];
}

function blockers(score, thread) {
  const blocker = (each) => h("li", { key: each.author_id }, h("b", said(each.author_id)), " in comment ", said(each.comment_id));
  const list = thread.list("blockers", "author_id");
  return part("blockers", "Blocked by", paged(list, "blockers", score.voices.block, (items) => h("ul", items.map(blocker))));
}

function standing(score, thread) {
  const key = ([stance, word]) => h("li", h(`span.fill.${stance}`), h("b", number(score.voices[stance])), ` ${word}`);
  return part(
    "history",
    "Where it stands, and how it got here",
    h(
      "div.standing",
      h("div", h("p.big", { id: "net" }, signed(score.net)), h("p.quiet", { id: "share" }, "net score", shareOf(score))),
      h("div", loaded(thread.route("history"), (history) => history?.points.length > 0 && chart(history.points))),
      bar(score.voices),
      h("ul.legend", Object.entries(STANCES).map(key)),
    ),
  );
}

/** Of the larger side, since that is what the status goes by. */
function shareOf({ support_share: share }) {
  return share !== null && (share >= 0.5 ? `, ${percent(share)} in favour` : `, ${percent(1 - share)} against`);
}

function chart(points) {
  const [first, last] = [points[0], points.at(-1)];
  const [start, length] = [Date.parse(first.at), Date.parse(last.at) - Date.parse(first.at)];
  const steps = points.map((point) => [length && (97 * (Date.parse(point.at) - start)) / length, point.net]);
  const row = (point) => [point.at, moment(point.at), signed(point.net), badge(THREAD_STATUSES[point.status]), tally(point.voices)];
  return [
    h(
      `figure.${last.net < 0 ? "oppose" : "support"}`,
      h("div.scale", { "aria-hidden": true }, h("span", "+1"), h("span", "0"), h("span", "−1")),
      trace(steps, -1, 1),
      h("figcaption", moment(first.at), length > 0 && moment(last.at)),
    ),
    h("details", h("summary", `${count(points.length, "point")}, as a table`), table("History", ["Time", "Net", "Status", "Voices"], points.map(row))),
  ];
}

function groups(score, thread) {
  function choose(group) {
    go({ group });
    showPart("voices");
  }
  const name = (group) => h("button.link", { onClick: () => choose(group) }, said(group));
  const row = ({ group, voices, status, net }) => [group, name(group), [bar(voices), h("span.quiet", tally(voices))], badge(THREAD_STATUSES[status]), signed(net)];
  const show = (items) => table("Groups", ["Group", "Voices", "Status", "Net"], items.map(row), { stacks: true });
  return part(
    "groups",
    "Groups",
    score.bridging &&
      h(
        "p",
        ["Bridging: ", h("b", decimal(score.bridging.support)), " for, ", h("b", decimal(score.bridging.oppose)), " against. "],
        h("span.quiet", "Each is from 0 to 1, and high only if every group takes that side."),
      ),
    paged(thread.list("groups", "group"), "groups", score.groups_total, show, { hasLinks: true }),
  );
}
