// A conversation, whichever surface it began on.

import { div, fill, h } from "../lib/dom.js";
import { listen } from "../lib/events.js";
import { compact, percent, when } from "../lib/format.js";
import { go } from "../lib/router.js";
import { call } from "../lib/rpc.js";
import { button, caption, sessionLink } from "../lib/ui.js";
import { composer } from "../parts/composer.js";
import { Transcript } from "../parts/transcript.js";

const SUGGESTIONS = ["What is in my workspace?", "Remind me to stretch in an hour", "What can you do?"];

/** @param {Visit} visit */
export async function render({ id, signal }) {
  const head = h("header", { class: "chat-head", hidden: true });
  const scroller = div("scroller");
  const { stick } = followEnd(scroller, signal);
  /** @type {Transcript | undefined} */
  let transcript;
  /** Events of the turn under way were missed, so the stored messages are loaded again when it ends. */
  let isIncomplete = false;
  let hasLoaded = false;

  const writing = composer({
    draftKey: () => `anyy.draft.${id ?? ""}`,
    stop: () => call("turn.stop", { session_id: id }),
    async send(text, files) {
      if (!id) {
        id = (await call("sessions.create", { origin: "dashboard" })).id;
        if (!signal.aborted) history.replaceState(null, "", `/dashboard/chat/${id}`);
        await open(id);
      }
      if (!transcript?.isLive) await transcript?.load();
      const shown = transcript?.queue(text, files);
      stick(true);
      try {
        await call("turn.send", { session_id: id, text, attachments: files.map((file) => file.id), attended: true });
      } catch (error) {
        shown?.remove();
        throw error;
      }
    },
  });

  /** @param {boolean} isWorking */
  function setWorking(isWorking) {
    writing.setWorking(isWorking);
    transcript?.showWorking(isWorking);
  }

  async function showHead() {
    const session = await call("sessions.get", { id });
    const title = h("h1", { class: "one-line" }, session.title || "New chat");
    const place = h("span", { title: session.workspace }, `in ${session.workspace.split("/").at(-1)}`);
    const parent = sessionLink(session.parent_id, "its parent");
    fill(
      head,
      caption(title, session.origin, place, parent),
      button("New chat", () => go("/dashboard/chat"), { icon: "plus" }),
    );
    head.hidden = false;
    return session;
  }

  /**
   * @param {string} sessionId
   * @param {number} [around] A message to show, in place of the latest.
   */
  async function open(sessionId, around) {
    transcript = new Transcript(sessionId, signal);
    const [session] = await Promise.all([showHead(), transcript.load(around)]);
    fill(scroller, transcript.element);
    setWorking(session.state === "running");
    isIncomplete ||= session.state === "running";
    hasLoaded = true;
    stick(!around);
    if (around) requestAnimationFrame(() => scroller.querySelector(".found")?.scrollIntoView({ block: "center" }));
  }

  listen(async (event) => {
    transcript?.followApprovals(event);
    if (!transcript || event.session_id !== id) return;
    if (hasLoaded && transcript.isLive) transcript.apply(event);
    else isIncomplete = true;

    if (event.type === "message") showHead();
    if (event.type === "turn_start") setWorking(true);
    if (event.type === "usage") {
      const share = percent(event.context_used / (event.context_tokens || Infinity));
      fill(writing.status, `${event.model} · ${compact(event.context_used)} tokens of context (${share})`);
    }
    if (event.type !== "turn_end" || event.tool_call_id) return;
    setWorking(false);
    transcript.showEnd(event);
    if (isIncomplete && transcript.isLive) await transcript.load();
    isIncomplete = false;
  }, signal);

  setWorking(false);
  if (id) await open(id, Number(new URLSearchParams(location.search).get("message")) || undefined);
  else fill(scroller, await welcome(writing.suggest));
  const page = div("chat", head, scroller, writing.element);
  writing.acceptDrops(page);
  return page;
}

/**
 * Keeps the end of a growing conversation in view, until the reader scrolls up.
 * @param {HTMLElement} scroller
 * @param {AbortSignal} signal
 */
function followEnd(scroller, signal) {
  let [isStuck, top] = [false, 0];
  const follow = () => isStuck && scroller.scrollTo({ top: scroller.scrollHeight });
  const growth = new ResizeObserver(follow);
  signal.addEventListener("abort", () => growth.disconnect());
  scroller.addEventListener("scroll", () => {
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;
    isStuck = isAtEnd || (isStuck && scroller.scrollTop >= top);
    top = scroller.scrollTop;
  });
  // Opening a tool call makes the conversation longer too, and should move nothing.
  scroller.addEventListener(
    "click",
    ({ target }) => (isStuck &&= !(target instanceof Element && target.closest("summary"))),
  );
  return {
    /** @param {boolean} shouldStick */
    stick(shouldStick) {
      isStuck = shouldStick;
      [scroller, ...scroller.children].forEach((element) => growth.observe(element));
      follow();
    },
  };
}

/** @param {(text: string) => void} suggest */
async function welcome(suggest) {
  const { items } = await call("sessions.list", { limit: 3 });
  const recent = items.map((session) =>
    div(
      "row linked",
      caption(div("one-line", sessionLink(session.id, session.title || "Untitled"))),
      div("muted", when(session.updated_at)),
    ),
  );
  return div(
    "welcome",
    h("h1", {}, "What shall we do?"),
    h("p", { class: "lead" }, "Anyy reads freely, and shows you a change before it touches your files."),
    div(
      "actions",
      SUGGESTIONS.map((text) => button(text, () => suggest(text))),
    ),
    recent.length > 0 && [h("h2", {}, "Or go on with"), div("card", recent)],
  );
}
