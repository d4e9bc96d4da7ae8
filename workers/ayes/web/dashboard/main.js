// The page: its header, the view that its address names, and where the focus goes.

import { address, hrefOf } from "./address.js";
import { Locked } from "./api.js";
import { h } from "./dom.js";
import { gatesView } from "./gates.js";
import { banner, connection, figures, watchHealth } from "./health.js";
import { draw, reload, start } from "./live.js";
import { operationsView } from "./operations.js";
import { threadsView } from "./threads.js";

const VIEWS = { threads: ["Threads", threadsView], gates: ["Gates", gatesView], operations: ["Operations", operationsView] };

function page() {
  const { view, gate, thread, source } = address();
  const current = Object.hasOwn(VIEWS, view) ? view : gate ? "gates" : "threads";
  const [title, content] = VIEWS[current];
  const health = watchHealth();
  const brand = [h("img", { src: "internal/assets/icon.svg", alt: "", width: 36, height: 36 }), h("h1", "Ayes")];
  if (health.error instanceof Locked) return [h("header", h("div.brand", brand)), login(health)];
  const tab = ([view, [name]]) => h("a", { href: hrefOf({ view }), "aria-current": view === current ? "page" : null }, name);
  document.title = `${source ?? thread ?? gate ?? title} · Ayes`;
  return [
    h("header", h("div.brand", brand, connection(health)), h("nav", Object.entries(VIEWS).map(tab)), figures(health), banner(health)),
    content(health),
  ];
}

function login(health) {
  function onSubmit(event) {
    event.preventDefault();
    sessionStorage.setItem("token", event.target.elements.token.value.trim());
    event.target.reset();
    reload(health);
  }
  const field = { name: "token", type: "password", autocomplete: "current-password", pattern: "\\s*[!-~]+\\s*", required: true, autofocus: true };
  return h(
    "main",
    { key: "login" },
    h(
      "form.card",
      { id: "login", onSubmit },
      h("h2", "This Ayes needs its read token"),
      h("p.quiet", "It is kept in this tab until you close it."),
      h("label", "Read token ", h("input", field)),
      h("button", "Open the dashboard"),
      h("p", { role: "alert" }, health.error.message),
    ),
  );
}

let shown = address();
let place; // where the user was in a thread, on leaving it for a source

// Not by `aria-current`, since the page may have been drawn for the new address before it hears of the change.
const rowOf = (id) => [...document.querySelectorAll("#rows a")].find((link) => link.dataset.id === id);

/** Choosing a row leads to its panel, and closing a panel leads back to where it was chosen. */
onhashchange = () => {
  const [before, now] = [shown, (shown = address())];
  const changed = (...fields) => fields.some((field) => before[field] !== now[field]);
  if (now.source && !before.source && !changed("thread")) place = { thread: now.thread, source: now.source, scrollY, focused: document.activeElement };
  draw();
  if (!changed("thread", "gate", "source", "executor_id", "key")) return;
  if (!now.thread && !now.gate && !now.source) return (rowOf(before.thread ?? before.gate) ?? document.getElementById("list"))?.focus();
  const isBack = !now.source && before.source && place?.thread === now.thread && place.source === before.source;
  (isBack && place.focused.isConnected ? place.focused : document.getElementById("panel"))?.focus({ preventScroll: true });
  scrollTo(0, isBack ? place.scrollY : 0);
};

history.scrollRestoration = "manual";
start(page);
