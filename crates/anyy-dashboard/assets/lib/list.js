// A list that is fetched a page at a time.

import { div, fill } from "./dom.js";
import { reason } from "./format.js";
import { button, callout } from "./ui.js";

/** @typedef {string | number} Cursor */

/**
 * @template Item
 * @param {object} source
 * @param {(cursor: Cursor | undefined) => Promise<{items: Item[], next: Cursor | null | undefined}>} source.load
 * @param {(item: Item, previous: Item | undefined) => HTMLElement | HTMLElement[]} source.row
 * @param {() => HTMLElement} source.empty
 * @param {string} [source.style] The class of the element that holds the rows.
 */
export function pagedList({ load, row, empty, style = "card" }) {
  const element = div("list");
  const rows = div(style);
  /** @type {Item[]} */
  let items = [];
  let latest = 0;

  /**
   * @param {Cursor | undefined} cursor Where to go on from. Without it, the list starts again.
   * @param {number} [atLeast] How many items to fetch pages for.
   */
  async function show(cursor, atLeast = 0) {
    const request = ++latest;
    const page = await load(cursor);
    while (page.next && page.items.length < atLeast) {
      const more = await load(page.next);
      page.items.push(...more.items);
      page.next = more.next;
    }
    if (request !== latest) return;

    const kept = cursor === undefined ? [] : items;
    items = [...kept, ...page.items];
    const made = page.items.flatMap((item, index) => row(item, items[kept.length + index - 1]));
    if (cursor === undefined) replaceRows(rows, made);
    else rows.append(...made);
    const { next } = page;
    if (!items.length) return fill(element, empty());
    if (!rows.isConnected) fill(element, rows);
    rows.nextSibling?.remove();
    if (next)
      element.append(
        div(
          "more",
          button("Show more", () => show(next)),
        ),
      );
  }

  const report = (/** @type {unknown} */ error) => fill(element, callout("bad", reason(error)));
  return {
    element,
    /** Starts again from the first page, as after a change of filter. */
    reset: () => show(undefined).catch(report),
    /** Fetches again all that is shown. */
    refresh: () => show(undefined, items.length).catch(report),
  };
}

/**
 * Swaps rows for new ones. Those that were open stay open, and the keyboard keeps its place.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} rows
 */
export function replaceRows(parent, rows) {
  const keyOf = (/** @type {Element | null | undefined} */ row) => row?.getAttribute("data-key");
  const open = new Map([...parent.querySelectorAll("details[data-key][open]")].map((row) => [keyOf(row), row]));
  const focused = parent.contains(document.activeElement) && keyOf(document.activeElement?.closest("[data-key]"));
  fill(parent, rows);
  for (const row of parent.querySelectorAll("[data-key]")) {
    const before = open.get(keyOf(row))?.lastElementChild;
    if (before && row instanceof HTMLDetailsElement) {
      // The old inside holds the row's height until the new one has arrived.
      row.lastElementChild?.append(...before.childNodes);
      row.open = true;
    }
    if (keyOf(row) === focused)
      /** @type {HTMLElement | null} */ (row.querySelector("summary, input, a, button"))?.focus();
  }
}

/**
 * @template Item
 * @param {Promise<Page<Item>>} request
 */
export async function byOffset(request) {
  const { items, next_offset } = await request;
  return { items, next: next_offset };
}
