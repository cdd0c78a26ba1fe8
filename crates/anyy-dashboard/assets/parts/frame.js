// What surrounds every page: the menu, and warnings about the gateway.

import { signOut } from "../lib/auth.js";
import { div, fill, h, span } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { PAGES, main, route } from "../lib/router.js";
import { call } from "../lib/rpc.js";
import { button, callout, prose, toast, toasts } from "../lib/ui.js";

const THEMES = ["system", "light", "dark"];

const banner = h("div", { class: "banner", role: "alert" });
const version = span("grow muted");
let waiting = 0;

export function logo() {
  return div("logo", h("img", { src: "/dashboard/assets/icon.svg", alt: "", width: 26, height: 26 }), "Anyy");
}

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("anyy.theme") ?? "system";
}

function nextTheme() {
  const theme = THEMES[(THEMES.indexOf(document.documentElement.dataset.theme ?? "") + 1) % THEMES.length];
  localStorage.setItem("anyy.theme", theme);
  applyTheme();
  toast(`Theme: ${theme}`);
}

/** @param {string} name */
function titleOf(name) {
  return name.charAt(0).toUpperCase() + name.slice(1);
}

/** @param {(typeof PAGES)[number][number]} name */
function link(name) {
  const count = name === "approvals" && span("count");
  return h("a", { href: `/dashboard/${name}`, "data-page": name }, icon(name), span("grow", titleOf(name)), count);
}

/** Marks the current page and the number of waiting approvals, in the menus and in the tab's title. */
function mark() {
  const { name } = route();
  document.title = `${waiting ? `(${waiting}) ` : ""}${titleOf(name)} · Anyy`;
  for (const item of document.querySelectorAll("[data-page]")) {
    item.ariaCurrent = item.getAttribute("data-page") === name ? "page" : null;
  }
  document.querySelectorAll("nav .count").forEach((count) => fill(count, waiting || null));
}

export async function refreshStatus() {
  const status = await call("gateway.status");
  waiting = status.approvals;
  fill(version, `v${status.version}`);
  const stale = "config.yaml was refused, so the last good settings are in force.";
  fill(banner, status.config_error && callout("warn", h("strong", {}, stale), h("pre", {}, status.config_error)));
  mark();
}

export function showOffline() {
  fill(
    banner,
    callout("bad", prose("The gateway is not answering. Trying again; if it has stopped, run `anyy dashboard`.")),
  );
}

export function frame() {
  const menu = h(
    "nav",
    { class: "menu", "aria-label": "Pages" },
    logo(),
    PAGES.map((group) => div("menu-group", group.map(link))),
    div(
      "menu-foot",
      version,
      button("Change theme", nextTheme, { icon: "theme", style: "icon-only" }),
      button("Sign out", signOut, { icon: "leave", style: "icon-only" }),
    ),
  );
  const more = h("button", { "aria-expanded": "false" }, icon("menu"), "More");
  const setOpen = (/** @type {boolean} */ isOpen) => {
    more.ariaExpanded = String(menu.classList.toggle("open", isOpen));
    if (isOpen) menu.querySelectorAll("a")[PAGES[0].length].focus();
  };
  more.addEventListener("click", () => setOpen(more.ariaExpanded === "false"));
  main.addEventListener("click", () => setOpen(false));
  main.addEventListener("navigate", () => {
    setOpen(false);
    mark();
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") setOpen(false);
    const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
    const box = main.querySelector("input[type=search], .composer textarea");
    if (event.key !== "/" || isTyping || !(box instanceof HTMLElement)) return;
    event.preventDefault();
    box.focus();
  });

  const skip = h("button", { class: "button skip", onclick: () => main.focus() }, "Skip to the page");
  const tabs = h("nav", { class: "tabs", "aria-label": "Main pages" }, PAGES[0].map(link), more);
  return div("frame", skip, menu, div("stage", banner, main), tabs, toasts);
}
