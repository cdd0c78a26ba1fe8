// Which page an address shows.

import { div, fill, h } from "./dom.js";
import { reason } from "./format.js";
import { callout, empty } from "./ui.js";

/** Each is a module in `pages/`. Their groups and order are those of the menu. */
export const PAGES = /** @type {const} */ ([
  ["chat", "approvals", "changes"],
  ["sessions", "automations", "tasks", "memory"],
  ["tools", "connections", "audit", "usage"],
]);

export const main = h("main", { id: "main", tabindex: -1 });

let leaving = new AbortController();

/** The page that the address names, and what follows it, as in `/dashboard/chat/ID`. */
export function route() {
  const [name, id] = location.pathname.split("/").slice(2);
  return { name: name || "chat", id: id || undefined };
}

/** Shows the page for the current address. The old one stays until the new one has its data. */
export async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const { name, id } = route();
  main.dispatchEvent(new Event("navigate"));
  let content = div("sheet", empty("question", "There is no such page", "Choose one from the menu."));
  try {
    if (PAGES.flat().some((page) => page === name)) {
      /** @type {{render(visit: Visit): Promise<HTMLDivElement>}} */
      const page = await import(`../pages/${name}.js`);
      content = await page.render({ id, signal });
    }
  } catch (error) {
    content = div("sheet", callout("bad", reason(error)));
  }
  if (signal.aborted) return;
  fill(main, content);
  main.scrollTop = 0;
  // On a touch screen, focusing a text box would cover the page with a keyboard.
  const first = matchMedia("(pointer: coarse)").matches ? null : content.querySelector("[autofocus]");
  (first instanceof HTMLElement ? first : main).focus();
}

/** @param {string} path */
export function go(path) {
  if (path !== location.pathname) history.pushState(null, "", path);
  return show();
}

/** Has links between pages, and the back button, work without a reload. */
export function followLinks() {
  addEventListener("popstate", show);
  addEventListener("click", (event) => {
    const path = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
    if (!path || !path.startsWith("/dashboard") || event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    go(path);
  });
}
