// Forms, and the dialogs that hold them.

import { div, fill, h, span } from "./dom.js";
import { reason } from "./format.js";
import { button, callout, prose } from "./ui.js";

/** @import { Child } from "./dom.js" */
/** @typedef {(values: Record<string, string>) => unknown} Submit */

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  return h("label", { class: "field" }, span("field-label", label), control, hint && span("hint", hint));
}

/**
 * A form that shows why it was refused, and keeps what was typed.
 * @param {Child} fields
 * @param {Child} buttons
 * @param {Submit} submit Gets each named control's value, trimmed.
 */
export function form(fields, buttons, submit) {
  const problem = h("div", { role: "alert" });
  const element = h("form", { class: "form" }, fields, problem, div("actions", buttons));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(problem);
    try {
      await submit(Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value).trim()])));
    } catch (error) {
      fill(problem, callout("bad", prose(reason(error))));
    }
    element.ariaBusy = null;
  });
  return element;
}

/**
 * @param {string} label
 * @param {"primary" | "danger" | ""} [style]
 */
export function submitButton(label, style = "primary") {
  return h("button", { class: `button ${style}` }, label);
}

/**
 * Opens a form over the page. It closes once `submit` has succeeded.
 * @param {{title: string, action: string, style?: "danger"}} words
 * @param {Child} fields
 * @param {Submit} submit
 */
export function dialog({ title, action, style }, fields, submit) {
  /** @type {HTMLDialogElement} */
  const box = h("dialog", { "aria-label": title, onclose: () => box.remove() }, h("h2", {}, title));
  const buttons = [button("Cancel", () => box.close()), submitButton(action, style)];
  box.append(
    form(fields, buttons, async (values) => {
      await submit(values);
      box.close();
    }),
  );
  document.body.appendChild(box).showModal();
}

/**
 * A button that deletes something for good, after asking.
 * @param {string} noun
 * @param {string} name
 * @param {() => unknown} remove
 */
export function deleteButton(noun, name, remove) {
  const words = { title: `Delete this ${noun}?`, action: "Delete", style: /** @type {const} */ ("danger") };
  const warning = () => [h("blockquote", {}, name), h("p", { class: "muted" }, "This cannot be undone.")];
  return button(`Delete ${noun}`, () => dialog(words, warning(), remove), { icon: "trash", style: "icon-only" });
}
