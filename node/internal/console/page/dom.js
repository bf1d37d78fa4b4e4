// Making and finding elements. Text goes in as text nodes, and the page's policy refuses innerHTML.

/** @param {string} id */
export function byId(id) {
  return typed(id, HTMLElement);
}

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function typed(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} ${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @param {string} id
 * @param {string} text
 */
export function say(id, text) {
  byId(id).textContent = text;
}

/**
 * @param {string} id
 * @param {() => void} handle
 */
export function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

/**
 * Puts a table in an element, keeping how far the last one was scrolled.
 * @param {string} id
 * @param {string[]} head
 * @param {(Node | string)[][]} rows
 */
export function showTable(id, head, rows) {
  const heading = make("tr", {}, ...head.map((name) => make("th", {}, name)));
  const lines = rows.map((row) => make("tr", {}, ...row.map((cell) => make("td", {}, cell))));
  byId(id).classList.add("table");
  byId(id).replaceChildren(make("table", {}, make("thead", {}, heading), make("tbody", {}, ...lines)));
}

/**
 * @param {string} id of a dl
 * @param {[string, string][]} pairs
 */
export function showPairs(id, pairs) {
  byId(id).replaceChildren(...pairs.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));
}

/**
 * @param {string} text
 * @param {() => void} onclick
 */
export function link(text, onclick) {
  return make("button", { type: "button", className: "link", title: text, onclick }, text);
}
