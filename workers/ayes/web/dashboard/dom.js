// Builds and updates elements. Strings only ever become text nodes, so users' text cannot become markup.

const SVG_TAGS = new Set(["svg", "path", "line", "circle"]);

export const byId = (id) => document.getElementById(id);

/** h("a.row", {href}, ...children). The attributes may be left out, and so is a null or false child. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(`http://www.w3.org/${SVG_TAGS.has(tag) ? "2000/svg" : "1999/xhtml"}`, tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) if (value != null) set(element, name, value);
  element.append(...present(children));
  return element;
}

/** Makes the parent's children like these, keeping its elements, so that focus stays and bars glide. */
export function show(parent, ...children) {
  const wanted = present(children);
  wanted.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (!old.isEqualNode(child)) imitate(old, child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

/** Users' text, which cannot turn the text around it right to left. */
export const said = (text) => h("bdi", text);

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function imitate(old, model) {
  if (old.nodeType === Node.TEXT_NODE) return void (old.data = model.data);
  for (const name of old.getAttributeNames()) if (!model.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of model.attributes) if (old.getAttribute(name) !== value) set(old, name, value);
  show(old, ...model.childNodes);
}

function set(element, name, value) {
  if (name === "style") element.style.cssText = value; // The content security policy forbids the attribute.
  else element.setAttribute(name, value);
}

function present(children) {
  const kept = children.flat(Infinity).filter((child) => child != null && child !== false);
  return kept.map((child) => (child instanceof Node ? child : new Text(child)));
}
