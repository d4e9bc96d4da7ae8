// The chosen thread: its score as it moves, its groups, voices and sources.

import { get, loader } from "./api.js";
import { byId, count, h, said, show } from "./dom.js";
import { STANCES, THREAD_STATUSES, badge, bar, signed, table, tally, trace } from "./marks.js";

const MOVES_KEPT = 120;
const ROWS = 50;

let thread = { id: null };

export const chosen = () => thread.id;

export function choose(id) {
  if (id !== thread.id) {
    thread = { id, moves: [] };
    loadThread();
  }
  if (!thread.score) draw();
}

export function noteScore(score) {
  if (score.thread_id === thread.id && move(thread, score)) {
    draw();
    loadThread();
  }
}

export const loadThread = loader(async () => {
  const loading = thread;
  if (loading.id === null) return;
  const query = { id: loading.id, limit: ROWS };
  const [score, citations, voices] = await Promise.all([
    get("v1/threads/-", { id: loading.id }),
    get("v1/threads/-/citations", query),
    get("v1/threads/-/voices", query),
  ]);
  Object.assign(loading, { citations, voices, unknown: !score });
  if (score) move(loading, score);
  draw();
});

function move(moved, score) {
  if (moved.score?.revision >= score.revision) return false;
  moved.score = score;
  moved.moves = [...moved.moves, score.net].slice(-MOVES_KEPT);
  return true;
}

function draw() {
  const { id, score, citations, voices, unknown } = thread;
  if (!score) {
    const message = unknown ? ["No thread has the id ", said(id), "."] : "A thread's score and sources appear here.";
    return show(byId("thread"), h("p.empty", message));
  }
  const facts = [count(score.comments, "comment"), count(score.participants, "participant"), count(score.sources, "source")];
  const groups = Object.entries(score.groups);
  show(
    byId("thread"),
    h("div.title", h("div", h("h2", said(score.title ?? id)), h("p.quiet", score.title && [said(id), " · "], facts.join(" · "))), badge(THREAD_STATUSES[score.status])),
    score.vote && h("p", { id: "vote" }, h("b", "Vote: "), outlook(score)),
    standing(score),
    score.blockers.length > 0 && h("div.blockers", h("h3", "Blocked by"), h("ul", score.blockers.map(blocker))),
    groups.length > 0 && h("div", table("groups", ["Group", "Voices", "Status", "Net"], groups.map(group))),
    voices?.items.length > 0 && h("div", h("h3", "Who stands where"), stances(voices.items), cut(voices)),
    citations?.items.length > 0 &&
      h("div", table("sources", ["Source", "Authors", "For", "Against"], citations.items.map(source)), cut(citations)),
  );
}

// The deadline is a time and no countdown, since the page is drawn only when the thread changes.
function outlook({ vote, needs }) {
  if (vote.result) return vote.result === "failed" ? `failed; it needed ${needs.join(" and ")}` : vote.result;
  const closing = vote.closes_at && new Date(vote.closes_at).toLocaleString("en", { dateStyle: "medium", timeStyle: "long" });
  return `${vote.passing ? "passing" : `needs ${needs.join(" and ")}`}; ${closing ? `deadline ${closing}` : "no deadline"}`;
}

function standing(score) {
  const share = score.support_share === null ? "" : `, ${Math.round(100 * score.support_share)}% in favour`;
  const updates = thread.moves.length - 1;
  const key = ([stance, word]) => h("li", h(`span.fill.${stance}`), h("b", score.voices[stance]), ` ${word}`);
  return h(
    "div.standing",
    h("div", h("p.big", { id: "net" }, signed(score.net)), h("p.quiet", `net score${share}`)),
    h(
      `figure.${score.net < 0 ? "oppose" : "support"}`,
      h("div.scale", { "aria-hidden": true }, h("span", "+1"), h("span", "0"), h("span", "−1")),
      trace(thread.moves, -1, 1),
      h("figcaption", updates ? `the last ${count(updates, "update")}` : "moves as comments arrive"),
    ),
    bar(score.voices),
    h("ul.legend", Object.entries(STANCES).map(key)),
  );
}

const blocker = (each) => h("li", h("b", said(each.author_id)), " in comment ", said(each.comment_id));

function group([name, { voices, status, net }]) {
  return [said(name), h("div", { title: tally(voices) }, bar(voices)), badge(THREAD_STATUSES[status]), signed(net)];
}

function stances(voices) {
  const chip = (voice) =>
    h(
      "li",
      { title: voice.inferred ? "Read from the text" : null },
      said(voice.author_id),
      h("span.quiet", " ", said(voice.comment_id), voice.weight !== 1 && ` ×${voice.weight}`),
    );
  const side = ([stance, word]) => {
    const taken = voices.filter((voice) => voice.stance === stance);
    return taken.length > 0 && [h("dt", h(`span.fill.${stance}`), word), h("dd", h("ul", taken.map(chip)))];
  };
  return h("dl.voices", Object.entries(STANCES).map(side));
}

function source(row) {
  const [, scheme, name] = row.source.match(/^([^:]*):(?:https:\/\/)?(.*)$/s);
  const link = /^https?:\/\//i.test(row.url) ? h("a", { href: row.url, target: "_blank", rel: "noreferrer" }, said(name)) : said(name);
  const first = h("span.quiet", "first in ", said(row.first_comment_id));
  return [[h("span.scheme", scheme), h("span", link, " ", first)], row.authors, row.supporting, row.opposing];
}

const cut = (page) => page.next && h("p.quiet", `The first ${ROWS}. \`ayes thread\` shows them all.`);
