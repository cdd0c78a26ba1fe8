// The pieces that pages are made of.

import { div, fill, h, span } from "./dom.js";
import { reason } from "./format.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @typedef {"good" | "warn" | "bad" | "accent" | "plain"} Tone */

/** @type {Record<Exclude<Tone, "plain">, string[]>} */
const TONES = {
  good: [
    "success",
    "completed",
    "applied",
    "approved",
    "answered",
    "ready",
    "connected",
    "sent",
    "scheduled",
    "create",
  ],
  warn: [
    "waiting",
    "needs_approval",
    "change_plan_created",
    "needs_login",
    "missed",
    "timeout",
    "runtime-high",
    "config-high",
    "change",
  ],
  bad: [
    "error",
    "failed",
    "invalid",
    "unavailable",
    "unauthorized",
    "denied",
    "down",
    "misconfigured",
    "dangerous",
    "credential-high",
    "force-required",
    "delete",
  ],
  accent: ["running", "starting", "connecting", "queued", "in_progress", "runtime-low", "config-low"],
};

/**
 * The colour of a status, a state or a risk.
 * @param {string} word
 */
export function toneOf(word) {
  return /** @type {Tone} */ (Object.entries(TONES).find(([, words]) => words.includes(word))?.[0] ?? "plain");
}

/**
 * @param {string} word
 * @param {Tone} [tone]
 */
export function badge(word, tone = toneOf(word)) {
  return span(`badge ${tone}`, word.replaceAll("_", " "));
}

export const toasts = h("div", { class: "toasts", role: "status" });

/**
 * Shows a message in a corner. One with a tone stays until it is dismissed or its link is followed.
 * @param {Child} message
 * @param {"bad" | "accent"} [tone]
 */
export function toast(message, tone) {
  const symbol = icon(tone === "bad" ? "alert" : tone ? "bell" : "check");
  const close = button("Dismiss", () => shown.remove(), { icon: "close", style: "icon-only" });
  /** @type {HTMLElement} */
  const shown = toasts.appendChild(div(`toast ${tone ?? "good"}`, symbol, div("toast-text", message), close));
  shown.querySelector("a")?.addEventListener("click", () => shown.remove());
  if (!tone) setTimeout(() => shown.remove(), 4000);
  return shown;
}

/**
 * A button that cannot be pressed again while its action runs, and reports the action's failure.
 * @param {string} label
 * @param {() => unknown} action
 * @param {{icon?: IconName, style?: "primary" | "danger" | "quiet" | "icon-only"}} [look]
 */
export function button(label, action, look = {}) {
  const hidesLabel = look.style === "icon-only";
  const onclick = async (/** @type {MouseEvent} */ event) => {
    // The second click of a double click can land on whatever moved into the first one's place.
    if (event.detail > 1 || element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(reason(error), "bad");
    }
    element.ariaBusy = null;
  };
  const names = { title: hidesLabel && label, "aria-label": hidesLabel && label };
  /** @type {HTMLButtonElement} */
  const element = h("button", { type: "button", class: `button ${look.style ?? ""}`, onclick, ...names });
  fill(element, look.icon && icon(look.icon), !hidesLabel && label);
  return element;
}

/**
 * The usual page: a heading, a line on what it is for, its main actions, and the rest.
 * @param {{title: string, lead: string, actions?: Child}} head
 * @param {...Child} content
 */
export function sheet({ title, lead, actions }, ...content) {
  const heading = div("grow", h("h1", {}, title), h("p", { class: "lead" }, lead));
  return div("sheet", h("header", { class: "sheet-head" }, heading, actions && div("actions", actions)), ...content);
}

/**
 * @param {string} title
 * @param {...Child} content
 */
export function section(title, ...content) {
  return h("section", {}, h("h2", {}, title), ...content);
}

/**
 * Text in which `backticks` mark code.
 * @param {string} text
 */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/**
 * What stands in place of a list with nothing in it.
 * @param {IconName} symbol
 * @param {string} title
 * @param {string} advice How to get something here.
 */
export function empty(symbol, title, advice) {
  return div("empty", div("empty-icon", icon(symbol)), h("strong", {}, title), h("p", {}, prose(advice)));
}

/**
 * @param {Tone} tone
 * @param {...Child} content
 */
export function callout(tone, ...content) {
  return div(`callout ${tone}`, icon(tone === "good" ? "check" : "alert"), div("grow", ...content));
}

/**
 * Labelled values. One without a value is left out.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
  const present = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl",
    { class: "facts" },
    present.flatMap(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );
}

/**
 * A row's name, over a line of details.
 * @param {Child} title
 * @param {...Child} details
 */
export function caption(title, ...details) {
  const present = details.filter(Boolean).map((detail) => span("detail", detail));
  return div("caption", div("caption-title", title), present.length > 0 && div("details", present));
}

/**
 * A row that opens. Its inside is made each time that it does.
 * @param {string} key Names the row, so that it stays open when its list is loaded again.
 * @param {Child} summary
 * @param {() => Child | Promise<Child>} inside
 */
export function expander(key, summary, inside) {
  const body = div("row-body");
  const row = h(
    "details",
    { class: "expander", "data-key": key },
    h("summary", { class: "row" }, summary, icon("chevron")),
    body,
  );
  row.addEventListener("toggle", async () => {
    if (!row.open) return;
    try {
      fill(body, await inside());
    } catch (error) {
      fill(body, callout("bad", reason(error)));
    }
  });
  return row;
}

/**
 * @param {string} label
 * @param {() => unknown} onChange Called once typing pauses.
 */
export function searchBox(label, onChange) {
  let timer = 0;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(onChange, 120);
  };
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, oninput });
  return { element: div("search", icon("search"), input), text: () => input.value.trim() };
}

/**
 * @param {Record<string, string> | string[]} choices Labels by value, or values that are their own labels.
 * @param {Parameters<typeof h>[1]} properties
 * @param {string} [chosen]
 */
export function select(choices, properties, chosen) {
  const pairs = Array.isArray(choices) ? choices.map((value) => [value, value]) : Object.entries(choices);
  return h(
    "select",
    properties,
    pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/**
 * A menu that narrows a list. Its first choice is everything.
 * @param {string} everything
 * @param {string[]} values
 * @param {() => unknown} onchange
 */
export function filter(everything, values, onchange) {
  const choices = { "": everything, ...Object.fromEntries(values.map((value) => [value, value])) };
  return select(choices, { "aria-label": everything, onchange });
}

/**
 * @param {string | null | undefined} id
 * @param {string} [label]
 */
export function sessionLink(id, label = "Open the session") {
  return id ? h("a", { href: `/dashboard/chat/${encodeURIComponent(id)}` }, label) : null;
}

/**
 * Warns that a model wrote something after reading text from outside.
 * @param {string | null} source
 */
export function outsideWarning(source) {
  return source && span("warn-text", `Written after reading ${source}`);
}
