// One tool call in a conversation: a line that opens to show its arguments and its result.

import { div, fill, h, span } from "../lib/dom.js";
import { json } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge, toneOf } from "../lib/ui.js";
import { artifactView } from "./artifact.js";

/** The arguments that say best what a call is about. */
const TELLING = ["command", "pattern", "query", "path", "url", "goal", "title", "question", "name", "content", "text"];
/** How much of a running call's output is kept in view. */
const PROGRESS_CHARS = 20_000;

/**
 * @param {string} name
 * @param {unknown} parameters
 * @param {AbortSignal} signal
 */
export function toolCall(name, parameters, signal) {
  /** @type {Record<string, unknown>} */
  const members = Object(parameters);
  const isText = (/** @type {unknown} */ value) => typeof value === "string";
  const subject = [...TELLING.map((key) => members[key]), ...Object.values(members)].find(isText)?.slice(0, 300);
  const [state, gist, verdict, output, files] = [
    span(""),
    span("one-line grow muted"),
    span(""),
    h("pre", { tabindex: 0 }),
    div("actions"),
  ];
  const summary = h("summary", {}, state, h("code", {}, name), gist, verdict, icon("chevron"));
  const shownArguments = h(
    "pre",
    { class: "arguments", tabindex: 0 },
    typeof parameters === "string" ? parameters : json(parameters),
  );
  const element = div("call", h("details", {}, summary, shownArguments, output), files);
  let progress = "";

  /**
   * @param {string} status
   * @param {Node} symbol
   */
  function mark(status, symbol) {
    element.dataset.status = status;
    state.className = `call-state ${toneOf(status)}`;
    fill(state, symbol);
    fill(gist, subject);
    const isPending = status === "needs_approval" || status === "change_plan_created";
    fill(verdict, isPending ? badge("asked", "warn") : status !== "success" && status !== "running" && badge(status));
  }

  return {
    element,
    start() {
      mark("running", span("spinner"));
      fill(output);
    },
    /** @param {string} content */
    update(content) {
      progress = (progress + content).slice(-PROGRESS_CHARS);
      fill(output, progress);
      fill(gist, progress.trimEnd().split("\n").at(-1) || subject);
    },
    /** @param {ToolResult} result */
    end({ status, content, metadata }) {
      const symbols = /** @type {const} */ ({
        good: "check",
        warn: "pause",
        bad: "close",
        accent: "pause",
        plain: "stop",
      });
      mark(status, icon(symbols[toneOf(status)]));
      fill(output, content);
      fill(
        files,
        metadata.artifacts?.map((artifact) => artifactView(artifact, signal)),
      );
    },
  };
}
