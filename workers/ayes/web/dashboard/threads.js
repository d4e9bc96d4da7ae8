// The list of threads, and which of them is chosen.

import { list, loader } from "./api.js";
import { byId, count, h, said, show } from "./dom.js";
import { THREAD_STATUSES, badge, bar, signed, tally } from "./marks.js";
import { choose, chosen, noteScore } from "./thread.js";

const PAGE = 30;

let scores = new Map();
let heard = null; // the scores that arrive while a page is on its way
let room = PAGE;
let more = false;
let drawing = false;

const filter = () => byId("thread-status").value;

export const loadThreads = loader(async () => {
  const [status, loaded] = [filter(), new Map()];
  heard = new Map();
  let page = {};
  do {
    page = await list("v1/threads", { status, cursor: page.next }, Math.min(room - loaded.size, 200));
    for (const score of page.items) loaded.set(score.thread_id, score);
  } while (page.next && loaded.size < room);
  const late = heard;
  [scores, more, heard] = [loaded, Boolean(page.next), null];
  late.forEach(onScore);
  drawThreads();
});

export function moreThreads() {
  room += PAGE;
  loadThreads();
}

export function onScore(score) {
  const id = score.thread_id;
  if (heard?.size < 10_000 || heard?.has(id)) heard.set(id, score);
  noteScore(score);
  if (scores.get(id)?.revision >= score.revision) return;
  if (filter() && filter() !== score.status) scores.delete(id);
  else if (scores.has(id) || scores.size < room) scores.set(id, score);
  else more = true;
  if (!drawing) requestAnimationFrame(drawThreads);
  drawing = true;
}

export function drawThreads() {
  drawing = false;
  const named = new URLSearchParams(location.hash.slice(1)).get("thread");
  choose(named ?? chosen() ?? busiest());
  const empty = filter() ? "No thread has this status." : "No threads yet. They appear as comments arrive.";
  show(byId("threads"), scores.size ? [...scores.values()].map(row) : h("li.empty", empty));
  byId("more-threads").hidden = !more;
}

function busiest() {
  return [...scores.values()].sort((one, other) => other.comments - one.comments)[0]?.thread_id ?? null;
}

function row(score) {
  const href = `#${new URLSearchParams({ thread: score.thread_id })}`;
  const link = h(
    "a",
    { href, "aria-current": score.thread_id === chosen() || null, title: count(score.comments, "comment") },
    h("span.name", said(score.title ?? score.thread_id)),
    h("span.net", signed(score.net)),
    bar(score.voices),
    h("span.foot", badge(THREAD_STATUSES[score.status]), h("span.quiet", tally(score.voices))),
  );
  return h("li", link);
}
