// Building elements. A string only ever becomes a text node, so nothing that a model or a tool wrote can be markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */

// eslint-disable-next-line no-control-regex
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/**
 * Spells out control characters and bidirectional overrides, which could make a command read as another.
 * @param {string} text
 */
export function printable(text) {
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
}

/**
 * Replaces what an element holds. `false`, `null` and `undefined` are skipped.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const present = children.flat().filter((child) => child !== false && child !== null && child !== undefined);
  element.replaceChildren(...present.map((child) => (child instanceof Node ? child : printable(String(child)))));
}

/**
 * Makes an element. A function is a listener (`onclick`), and any other property is an attribute.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null | undefined | ((event: never) => unknown)>} [properties]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), /** @type {EventListener} */ (value));
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  fill(element, ...children);
  return element;
}

/**
 * A `div` of a class.
 * @param {string} name
 * @param {...Child} children
 */
export function div(name, ...children) {
  return h("div", { class: name }, ...children);
}

/**
 * A `span` of a class.
 * @param {string} name
 * @param {...Child} children
 */
export function span(name, ...children) {
  return h("span", { class: name }, ...children);
}

/**
 * Has the browser save a file.
 * @param {string} name
 * @param {BlobPart} content
 */
export function download(name, content) {
  // With its own type, an HTML file could be opened as a page of this origin.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
