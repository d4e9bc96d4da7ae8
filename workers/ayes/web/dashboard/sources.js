// What each side of a thread rests on, and the threads that cite a source.

import { address, hrefWith } from "./address.js";
import { h, said } from "./dom.js";
import { paged, watchList } from "./lists.js";
import { THREAD_STATUSES, badge, heading, outLink, part, table } from "./marks.js";
import { NO_VOICE_FILTERS } from "./voices.js";
import { count, number } from "./words.js";

const ROWS = 30;
const SIDES = {
  support: ["Sources for", "supporting_authors", "supporting"],
  oppose: ["Sources against", "opposing_authors", "opposing"],
  "": ["All sources", "authors", "comments"],
};

export function sourcesOfSides(score, thread) {
  const ofSide = ([side, [title, people, comments]]) => {
    const row = (each) => [each.source, source(each), number(each[people]), number(each[comments])];
    const show = (items) => (items.length ? table(title, ["Source", "People", "Comments"], items.map(row)) : h("p.quiet", "None."));
    const list = thread.list("citations", "source", { side });
    return part(`sources-${side || "all"}`, title, paged(list, title.toLowerCase().replace("all ", ""), side ? null : score.sources, show, { hasLinks: true }));
  };
  return h("div.sources", Object.entries(SIDES).map(ofSide));
}

function source(row) {
  return [
    h("a", { href: hrefWith({ source: row.source }) }, said(row.source.replace(/^url:(https:\/\/)?/, ""))),
    h("span.quiet", " first in ", said(row.first_comment_id), " ", outLink(row.url, "Open")),
  ];
}

export function sourcePanel(name) {
  const list = watchList("v1/citations", { source: name }, { id: "thread_id", size: ROWS });
  const row = (each) => [
    each.thread_id,
    h("a", { href: hrefWith({ ...(each.thread_id !== address().thread && NO_VOICE_FILTERS), thread: each.thread_id, source: "" }) }, said(each.title ?? each.thread_id)),
    badge(THREAD_STATUSES[each.status]),
    ...[each.authors, each.supporting_authors, each.opposing_authors].map(number),
  ];
  const show = (items) =>
    items.length
      ? table("Threads that cite it", ["Thread", "Status", "People", "For", "Against"], items.map(row), { stacks: true })
      : h("p.empty", "No thread cites it.");
  const { items, next } = list.data ?? {};
  const about = items && [
    `Cited in ${next ? "over " : ""}${count(items.length, "thread")}. `,
    outLink(items[0]?.url, "Open the source"),
    address().thread && [" ", h("a", { href: hrefWith({ source: "" }) }, "Back to the thread")],
  ];
  return h("div.parts", { id: "source", key: name }, heading(name, null, about), paged(list, "citing threads", null, show, { hasLinks: true }));
}
