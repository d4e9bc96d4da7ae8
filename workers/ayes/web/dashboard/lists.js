// Lists that come in pages. Each says when it is cut, and can be read to its end.

import { get, urlOf } from "./api.js";
import { h } from "./dom.js";
import { loaded, reload, watch } from "./live.js";
import { number } from "./words.js";

const MOST_PER_REQUEST = 200;
const MORE = 100;
const SPARE_REQUESTS = 4; // A filter can leave pages short, and a list must not read a million rows to fill itself.
const SKIPPABLE_ROWS = 5;

/** `id` is the field that tells items apart. `arrange` may change the list, given the items shown before. */
export function watchList(path, query, { id, size, version, arrange }) {
  async function load({ room = size, reach = 1, data: before }) {
    const found = new Map(); // An item that moves can be on two pages.
    let page = {};
    let requests = Math.ceil(room / MOST_PER_REQUEST) + reach * SPARE_REQUESTS;
    do {
      page = await get(path, { ...query, limit: Math.min(room - found.size, MOST_PER_REQUEST), cursor: page.next });
      if (!page) return { items: [], next: null };
      for (const item of page.items) found.set(item[id], item);
    } while (page.next && found.size < room && --requests);
    const items = [...found.values()];
    return { ...page, items, room, ...(arrange && before && (await arrange(items, before.items, room))) };
  }
  return watch(urlOf(path, query), load, { version });
}

/** `show` of the items and of whether there are more, and then the way to those. */
export function paged(list, noun, total, show, { hasLinks = false } = {}) {
  function more() {
    Object.assign(list, { room: list.data.room + MORE, reach: 2 * (list.reach ?? 1) });
    reload(list);
  }
  const skip = ({ target }) => target.parentElement.querySelector(":scope > .more button, :scope > .end").focus();
  const shown = ({ length }) => (total > length ? `${number(length)} of ${number(total)}` : length ? `The first ${number(length)}` : "None so far");
  return loaded(list, ({ items, next }) => [
    hasLinks && items.length > SKIPPABLE_ROWS && h("button.skip", { onClick: skip }, `Skip these ${noun}`),
    show(items, Boolean(next)),
    next ? h("p.more", h("span.quiet", shown(items)), h("button", { onClick: more }, `More ${noun}`)) : hasLinks && h("span.end", { tabindex: -1 }),
  ]);
}
