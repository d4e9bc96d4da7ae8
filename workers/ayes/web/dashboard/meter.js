// <ayes-meter thread="t1" ticket="…"> shows a thread's score, vote and sources, live, on any page.
//
// It is a classic script that imports nothing, so one <script> tag from any origin is enough. It asks the
// worker that served it, or the one in its `server` attribute.

(() => {
  const SERVER = document.currentScript && new URL("..", document.currentScript.src).href;
  const SILENCE_MS = 15_000; // A worker sends something every 5 seconds.
  const MOST_PAUSE_MS = 15_000;
  const STANCES = { support: "for", neutral: "neutral", oppose: "against", block: "blocking" };
  const STATUSES = {
    consensus_for: "Consensus for",
    leaning_for: "Leaning for",
    divided: "Divided",
    leaning_against: "Leaning against",
    consensus_against: "Consensus against",
    blocked: "Blocked",
    insufficient: "Too few voices",
    deleted: "Deleted",
  };
  const NOTES = { connecting: "Connecting…", live: "Live", lost: "Not live: reconnecting…", refused: "Not live: this meter's ticket was refused." };

  const style = new CSSStyleSheet();
  style.replaceSync(`
    :host { display: block; max-width: 28em; padding: 1em; border: 1px solid #8886; border-radius: 0.6em; overflow-wrap: anywhere; }
    :host([hidden]), :empty:not(.bar, .bar *) { display: none; }
    p, ul { margin: 0.4em 0 0; }
    ul { padding-left: 1.2em; }
    a { color: inherit; }
    [part=score] { display: flex; justify-content: space-between; margin: 0; font-size: 1.25em; font-weight: 600; }
    [part=state], small { font-size: 0.8em; }
    .bar { display: flex; gap: 2px; height: 0.7em; margin-top: 0.4em; overflow: hidden; border-radius: 0.35em; }
    .bar:empty, .neutral { background: #8885; }
    .bar * { min-width: 4px; forced-color-adjust: none; }
    .support { background: var(--ayes-support, #14938c); }
    .oppose { background: repeating-linear-gradient(135deg, var(--ayes-oppose, #d3601f) 0 4px, #0000 4px 6px); }
    .block { background: repeating-linear-gradient(90deg, var(--ayes-block, #b040a0) 0 2px, #0000 2px 4px); }
  `);

  /** Strings only ever become text nodes, so nothing that a user wrote can become markup. */
  function h(tag, attributes, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children.flat().filter(Boolean));
    return element;
  }

  const tally = (voices) =>
    Object.keys(STANCES).filter((stance) => voices[stance]).map((stance) => `${voices[stance].toLocaleString("en")} ${STANCES[stance]}`).join(" · ") || "No voices";

  /** As the commands print it: a value that is exactly halfway goes to the even digit. */
  function signed(net) {
    const size = Math.abs(net);
    return (net < 0 ? "−" : "+") + ((size * 8) % 4 === 1 ? size - 0.001 : size).toFixed(2);
  }

  function bar(voices) {
    const fills = Object.keys(STANCES).filter((stance) => voices[stance]).map((stance) => h("span", { class: stance }));
    for (const fill of fills) fill.style.flexGrow = voices[fill.className];
    return h("div", { class: "bar", part: "bar", "aria-hidden": true }, fills);
  }

  function vote({ number, result, passing, needs, closes_at: closesAt, binding }) {
    const closes = closesAt && new Date(closesAt).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
    const open = !result && [needs.length > 0 && ` It needs ${needs.join(" and ")}.`, closes && ` Deadline: ${closes}.`];
    const verdict = `Vote ${number > 1 ? `${number} ` : ""}${result ?? (passing ? "passing" : "not passing")}.`;
    return h("p", { part: "vote" }, h("b", {}, verdict), ` Binding: ${tally(binding)}.`, open);
  }

  function source(row) {
    const name = h("bdi", {}, row.source.replace(/^url:(https:\/\/)?/, ""));
    const link = /^https?:\/\//.test(row.url) ? h("a", { href: row.url, rel: "nofollow ugc noreferrer" }, name) : name;
    return h("li", {}, link, h("small", {}, ` cited by ${row.authors}: ${row.supporting_authors} for, ${row.opposing_authors} against`));
  }

  const view = (meter) => [
    h("p", { part: "score" }, h("span", {}, STATUSES[meter.status] ?? meter.status), h("span", {}, signed(meter.net))),
    bar(meter.voices),
    h("p", { part: "voices" }, tally(meter.voices)),
    meter.vote ? vote(meter.vote) : "",
    h("ul", { part: "sources", "aria-label": "Sources" }, meter.sources.map(source), meter.sources_truncated && h("li", {}, "and more")),
  ];

  class AyesMeter extends HTMLElement {
    static observedAttributes = ["thread", "ticket", "server"];

    #content = h("div", {});
    #note = h("p", { part: "state", role: "status" });
    #stop = new AbortController();

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [style];
      root.append(this.#content, this.#note);
    }

    connectedCallback() {
      document.addEventListener("visibilitychange", this.#restart);
      this.#restart();
    }

    disconnectedCallback() {
      document.removeEventListener("visibilitychange", this.#restart);
      this.#stop.abort();
    }

    attributeChangedCallback(name, before) {
      if (name === "thread" && before !== null) this.#content.replaceChildren();
      this.#restart();
    }

    /** A hidden tab holds no connection, since a browser allows only six to a host over HTTP/1.1. */
    #restart = () => {
      this.#stop.abort();
      const { signal } = (this.#stop = new AbortController());
      if (this.isConnected && !document.hidden && this.hasAttribute("thread")) queueMicrotask(() => this.#follow(signal));
    };

    #show(state) {
      this.setAttribute("state", state);
      if (this.#note.textContent !== NOTES[state]) this.#note.textContent = NOTES[state];
    }

    async #follow(signal) {
      if (!signal.aborted) this.#show("connecting");
      for (let pause = 500; !signal.aborted; pause = Math.min(2 * pause, MOST_PAUSE_MS)) {
        const isRefused = await this.#read(signal).catch(() => false);
        if (signal.aborted) return;
        if (isRefused) return this.#show("refused");
        if (this.getAttribute("state") === "live") pause = 500;
        this.#show("lost");
        // At random, so that a crowd does not come back all at once.
        await new Promise((resume) => setTimeout(resume, pause * (0.5 + Math.random())));
      }
    }

    /** Reads one connection to its end, and tells whether the ticket was refused. EventSource would not say. */
    async #read(signal) {
      const url = new URL("v1/meter", new URL((this.getAttribute("server") ?? SERVER).replace(/\/?$/, "/"), location));
      url.search = new URLSearchParams({ thread_id: this.getAttribute("thread"), ticket: this.getAttribute("ticket") ?? "" });
      const silence = new AbortController();
      let timer = setTimeout(() => silence.abort(), SILENCE_MS);
      const response = await fetch(url, { signal: AbortSignal.any([signal, silence.signal]) });
      if (!response.ok) return [400, 401, 403].includes(response.status);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
        clearTimeout(timer);
        timer = setTimeout(() => silence.abort(), SILENCE_MS);
        const lines = (rest + chunk.value).split("\n");
        rest = lines.pop();
        const data = lines.findLast((line) => line.startsWith("data: "));
        if (data && !signal.aborted) this.#draw(JSON.parse(data.slice("data: ".length)));
      }
      return false;
    }

    #draw(meter) {
      const focused = this.shadowRoot.activeElement?.href;
      this.#content.replaceChildren(...view(meter));
      [...this.#content.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
      this.#show("live");
      this.dispatchEvent(new CustomEvent("metered", { detail: meter }));
    }
  }

  if (!customElements.get("ayes-meter")) customElements.define("ayes-meter", AyesMeter);
})();
