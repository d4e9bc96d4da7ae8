// The list of threads, beside the chosen thread, a source, or the totals.

import { address, hrefWith } from "./address.js";
import { browser, choice, search, statusChoice, totalOf, watchRows } from "./browser.js";
import { h, said } from "./dom.js";
import { firstSteps } from "./first-steps.js";
import { THREAD_STATUSES, badge, bar, heading, tally } from "./marks.js";
import { sourcePanel } from "./sources.js";
import { threadPanel } from "./thread.js";
import { NO_VOICE_FILTERS } from "./voices.js";
import { outlook } from "./vote.js";
import { count, number, relative, signed } from "./words.js";

const ORDERS = { activity: "Latest activity", size: "Most comments", split: "Closest split", deadline: "Nearest deadline", id: "Id" };
const VOTES = { "": "With or without a vote", open: "Vote open", decided: "Vote decided", none: "No vote" };

export function threadsView() {
  const { thread, source, status, vote, sort, search: text } = address();
  const list = watchRows("thread", { status, vote, search: text, sort: sort ?? "activity" });
  const totals = list.data?.totals;
  const isNew = !vote && !text && totalOf(totals) === 0;
  const orders = Object.entries(ORDERS).map(([value, name]) => [value === "activity" && sort !== value ? "" : value, name]);
  return browser({
    kind: "thread",
    title: "Threads",
    list,
    total: totalOf(totals, status),
    controls: [search("Words of a title or id"), statusChoice(THREAD_STATUSES, totals), choice("Order", "sort", orders), choice("Vote", "vote", Object.entries(VOTES))],
    closing: { source: "", ...NO_VOICE_FILTERS },
    row,
    empty: h("p.empty", isNew ? "No threads yet." : "No thread matches."),
    isOpen: Boolean(source || thread),
    panel: [
      // The thread stays behind a source, so that its lists are as they were when the user comes back.
      thread && h("div", { hidden: Boolean(source) }, threadPanel(thread)),
      source ? sourcePanel(source) : !thread && (isNew ? firstSteps("thread") : list.data && overview(totals)),
    ],
  });
}

function row(score) {
  return [
    h("span.name", said(score.title ?? score.thread_id)),
    h("span.net", signed(score.net)),
    bar(score.voices),
    h("span.foot", badge(THREAD_STATUSES[score.status]), h("span.quiet", tally(score.voices))),
    h(
      "span.foot.quiet",
      h("span", count(score.comments, "comment"), score.last_comment_at && [", the last ", relative(score.last_comment_at)]),
      score.vote && h("span", "Vote ", outlook(score.vote)),
    ),
  ];
}

function overview(totals) {
  const total = ([status, mark]) => h("li", h("a", { href: hrefWith({ status }) }, h("b", number(totals[status])), badge(mark)));
  return [
    heading(totals ? count(totalOf(totals), "thread") : "Too many threads match to count them", null, "Choose a thread to see its vote, its history and who stands where."),
    totals && h("ul.totals", Object.entries(THREAD_STATUSES).map(total)),
  ];
}
