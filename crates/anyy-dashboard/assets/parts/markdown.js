// A model's reply. The gateway parses its Markdown, and elements are built here from the tokens.

import { div, h, printable } from "../lib/dom.js";
import { call } from "../lib/rpc.js";

/** While a reply streams in, it is drawn again no more often than this. */
const REDRAW_MS = 50;

/** @param {MarkdownToken[]} tokens */
function build(tokens) {
  /** @type {ParentNode[]} */
  const open = [document.createDocumentFragment()];
  for (const token of tokens) {
    const parent = open[open.length - 1];
    if (token === null) {
      open.pop();
    } else if (typeof token === "string") {
      parent.append(printable(token));
    } else {
      const link = token.href
        ? { href: token.href, title: token.href, target: "_blank", rel: "noopener noreferrer" }
        : {};
      open.push(parent.appendChild(h(token.tag, { class: token.class, start: token.start, ...link })));
    }
  }
  return [...open[0].childNodes];
}

/**
 * Draws finished replies, all with one request.
 * @param {string[]} texts
 */
export async function markdown(texts) {
  const parsed = texts.length ? await call("dashboard.markdown", { texts }) : [];
  return parsed.map((tokens) => div("markdown", build(tokens)));
}

/** A reply that arrives in pieces. */
export function streamedMarkdown() {
  const element = div("markdown");
  let [text, drawn, isDrawing] = ["", "", false];

  async function draw() {
    isDrawing = true;
    while (drawn !== text) {
      drawn = text;
      const blocks = await call("dashboard.markdown", { texts: [drawn] }).then(
        ([tokens]) => build(tokens),
        () => [div("source", drawn)],
      );
      // Blocks that are as they were stay in place, and so does a selection inside them.
      const changed = blocks.findIndex((block, index) => !block.isEqualNode(element.childNodes[index]));
      const kept = changed < 0 ? blocks.length : changed;
      [...element.childNodes].slice(kept).forEach((block) => block.remove());
      element.append(...blocks.slice(kept));
      await new Promise((resolve) => setTimeout(resolve, REDRAW_MS));
    }
    isDrawing = false;
  }

  return {
    element,
    /** @param {string} piece */
    append(piece) {
      text += piece;
      if (!isDrawing) draw();
    },
  };
}
