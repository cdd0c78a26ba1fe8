// A conversation: its stored messages, and then its events as they happen.

import { div, fill, h, printable, span } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { call } from "../lib/rpc.js";
import { button, callout, prose } from "../lib/ui.js";
import { approvalCard } from "./approval.js";
import { artifactView } from "./artifact.js";
import { markdown, streamedMarkdown } from "./markdown.js";
import { toolCall } from "./tool-call.js";

const MAX_CHARS = 200_000;

/**
 * @param {string} label
 * @param {HTMLElement} text
 */
function folded(label, text) {
  return h("details", { class: "remark" }, h("summary", {}, icon("chevron"), span("one-line", label)), text);
}

/** @param {string} text */
function note(text) {
  return folded(text.split("\n")[0], h("p", {}, text));
}

/** @param {string} text A model's arguments, which need not be JSON. */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export class Transcript {
  #earlier = div("actions");
  #entries = div("entries");
  #later = div("actions");
  /** The owner's messages that the turn has not taken in yet. */
  #queued = div("entries");
  #approvals = div("entries");
  #state = h("div", { role: "status" });
  element = div("transcript", this.#earlier, this.#entries, this.#later, this.#queued, this.#approvals, this.#state);

  /** @type {Map<string, ReturnType<typeof toolCall>>} */
  #calls = new Map();
  /** Results whose calls are on an earlier page. @type {Map<string, ToolResult>} */
  #orphans = new Map();
  /** @type {ReturnType<typeof streamedMarkdown> | null} */
  #reply = null;
  /** @type {HTMLElement | null} */
  #reasoning = null;
  #id;
  #signal;

  /**
   * @param {string} id The session's.
   * @param {AbortSignal} signal
   */
  constructor(id, signal) {
    this.#id = id;
    this.#signal = signal;
  }

  /** Whether it shows the end of the conversation, where events belong. */
  get isLive() {
    return !this.#later.hasChildNodes();
  }

  /**
   * Shows the latest messages, or those around one.
   * @param {number} [around]
   */
  async load(around) {
    const [page, waiting] = await Promise.all([
      this.#fetch({ around }),
      call("approvals.list", { session_id: this.#id }),
    ]);
    fill(this.#entries, page.elements);
    fill(
      this.#approvals,
      waiting.map((approval) => approvalCard(approval, this.#id)),
    );
    for (const approval of waiting) {
      this.#calls.get(approval.tool_call_id)?.end({ status: "needs_approval", content: approval.reason, metadata: {} });
    }
    this.#reply = this.#reasoning = null;
    this.#offerEarlier(page);
    this.#offerLater(page);
  }

  /** @param {{before?: number, after?: number, around?: number}} place */
  async #fetch(place) {
    const page = await call("sessions.messages", { id: this.#id, max_chars: MAX_CHARS, ...place });
    const spoken = page.items.filter((message) => message.role === "assistant" && message.text);
    const replies = await markdown(spoken.map((message) => message.text + (message.cut ? " …" : "")));
    const elements = page.items.flatMap((message) => {
      const made = this.#stored(message, replies[spoken.indexOf(message)]);
      if (message.id === place.around) made[0]?.classList.add("found");
      return made;
    });
    return { ...page, elements };
  }

  /** @param {MessagePage} page */
  #offerEarlier({ has_older, items }) {
    const more = async () => {
      const page = await this.#fetch({ before: items[0].id });
      this.#entries.prepend(...page.elements);
      this.#offerEarlier(page);
    };
    fill(this.#earlier, has_older && button("Show earlier messages", more, { style: "quiet" }));
  }

  /** @param {MessagePage} page */
  #offerLater({ has_newer, items }) {
    const more = async () => {
      const page = await this.#fetch({ after: items.at(-1)?.id });
      this.#entries.append(...page.elements);
      this.#offerLater(page);
    };
    fill(this.#later, has_newer && button("Show later messages", more, { style: "quiet" }));
  }

  /**
   * @param {Message} message
   * @param {HTMLElement | undefined} reply Its text, drawn, if it is the model's.
   * @returns {HTMLElement[]}
   */
  #stored({ role, text, calls, call_id, meta }, reply) {
    if (role === "user") return [this.#fromUser(text, meta?.attachments ?? [])];
    if (role === "note") return [note(text)];
    if (call_id) {
      const result = { status: meta?.status ?? "success", content: text, metadata: meta?.metadata ?? {} };
      if (this.#calls.has(call_id)) this.#calls.get(call_id)?.end(result);
      else this.#orphans.set(call_id, result);
      return [];
    }
    return [
      ...(reply ? [reply] : []),
      ...calls.map((made) => this.#startCall(made.id, made.name, parsed(made.arguments))),
    ];
  }

  /**
   * @param {string} id
   * @param {string} name
   * @param {unknown} parameters
   */
  #startCall(id, name, parameters) {
    const view = toolCall(name, parameters, this.#signal);
    const result = this.#orphans.get(id);
    this.#calls.set(id, view);
    if (result) view.end(result);
    else view.start();
    return view.element;
  }

  /**
   * @param {string} text
   * @param {Artifact[]} files
   */
  #fromUser(text, files) {
    return div(
      "from-user",
      files.map((file) => artifactView(file, this.#signal)),
      text ? div("bubble", text) : null,
    );
  }

  /**
   * Shows a message that is being sent. It takes its place among the others once the turn has taken it in.
   * @param {string} text
   * @param {Artifact[]} files
   */
  queue(text, files) {
    const message = this.#queued.appendChild(this.#fromUser(text, files));
    message.dataset.text = text;
    return message;
  }

  /** @param {boolean} isWorking */
  showWorking(isWorking) {
    fill(this.#state, isWorking && div("working", "Working"));
  }

  /** @param {TurnEnd} end */
  showEnd({ status, text, tool_call_id }) {
    if (tool_call_id) return;
    const retry = button("Try again", () => call("turn.retry", { session_id: this.#id }), { icon: "retry" });
    const failure = status === "failed" && div("stack", callout("bad", prose(text)), div("actions", retry));
    fill(this.#state, failure, status === "cancelled" && div("remark", "Stopped."));
  }

  /**
   * Keeps the cards of waiting requests current. Those of child agents count too.
   * @param {AgentEvent} event Of any session.
   */
  async followApprovals(event) {
    const cardOf = (/** @type {string} */ id) => this.#approvals.querySelector(`[data-approval="${CSS.escape(id)}"]`);
    if (event.type === "approval_decided") cardOf(event.approval_id)?.remove();
    if (event.type !== "approval_requested") return;
    const waiting = await call("approvals.list", { session_id: this.#id });
    this.#approvals.append(
      ...waiting.filter(({ id }) => !cardOf(id)).map((approval) => approvalCard(approval, this.#id)),
    );
  }

  /** @param {AgentEvent} event Of this session. */
  apply(event) {
    const add = (/** @type {Element} */ element) => this.#entries.append(element);
    switch (event.type) {
      case "message": {
        const sent = [...this.#queued.children].find((message) => message.getAttribute("data-text") === event.text);
        return add(event.role === "user" ? (sent ?? this.#fromUser(event.text, [])) : note(event.text));
      }
      case "reasoning_delta":
        if (!this.#reasoning) add(folded("Thinking", (this.#reasoning = h("p"))));
        return this.#reasoning.append(printable(event.text));
      case "text_delta":
        if (!this.#reply) add((this.#reply = streamedMarkdown()).element);
        return this.#reply.append(event.text);
      case "text_reset":
        this.#reply?.element.remove();
        this.#reasoning?.parentElement?.remove();
      // falls through
      case "usage":
      case "turn_end":
        this.#reply = this.#reasoning = null;
        return;
      case "notice":
        return add(div("remark", event.text));
      case "tool_execution_start": {
        // The replay of an approved call has the id that the call had when it asked.
        const known = this.#calls.get(event.tool_call_id);
        return known ? known.start() : add(this.#startCall(event.tool_call_id, event.tool_name, event.arguments));
      }
      case "tool_execution_update":
        return this.#calls.get(event.tool_call_id)?.update(event.content);
      case "tool_execution_end":
        return this.#calls.get(event.tool_call_id)?.end(event);
    }
  }
}
