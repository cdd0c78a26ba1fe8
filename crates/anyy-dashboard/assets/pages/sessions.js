// Every conversation, and a search of what was said in them.

import { div, download, h } from "../lib/dom.js";
import { after } from "../lib/events.js";
import { counted, when } from "../lib/format.js";
import { deleteButton, dialog, field } from "../lib/forms.js";
import { byOffset, pagedList } from "../lib/list.js";
import { call } from "../lib/rpc.js";
import { badge, button, caption, empty, filter, searchBox, sessionLink, sheet } from "../lib/ui.js";

const ORIGINS = ["cli", "dashboard", "channel", "automation", "child", "editor", "api", "rpc", "mcp", "call", "import"];

/** @param {Visit} visit */
export async function render({ signal }) {
  const update = () => {
    origin.hidden = Boolean(search.text());
    return list.reset();
  };
  const search = searchBox("Search everything that was said", update);
  /** @type {HTMLSelectElement} */
  const origin = filter("All conversations", ORIGINS, update);

  /** @type {ReturnType<typeof pagedList<SessionSummary | SearchHit>>} */
  const list = pagedList({
    load: (offset) =>
      byOffset(
        /** @type {Promise<Page<SessionSummary | SearchHit>>} */ (
          search.text()
            ? call("sessions.search", { offset, query: search.text() })
            : call("sessions.list", { offset, origin: origin.value || null })
        ),
      ),
    row: (item) => ("snippet" in item ? hit(item, search.text()) : summary(item, list.refresh)),
    empty: () =>
      search.text()
        ? empty("search", "Nothing matches", "Every word must occur in one message. Try fewer words.")
        : empty("sessions", "No sessions here", "Start one in the chat, or with `anyy` in a terminal."),
  });
  after(["turn_start", "turn_end"], () => search.text() || list.refresh(), signal);
  await list.reset();
  const head = {
    title: "Sessions",
    lead: "Conversations from the terminal, the dashboard and your channels. Any can go on here.",
  };
  return sheet(head, div("toolbar", search.element, origin), list.element);
}

/**
 * @param {SessionSummary} session
 * @param {() => unknown} refresh
 */
function summary(session, refresh) {
  const { id, state } = session;
  const title = session.title || "Untitled";
  const rename = () => {
    const name = field("Title", h("input", { name: "title", value: session.title, required: true }));
    dialog({ title: "Rename this session", action: "Rename" }, name, (values) =>
      call("sessions.rename", { id, ...values }).then(refresh),
    );
  };
  const save = () => call("sessions.export", { id }).then((file) => download(file.name, file.text));
  return h(
    "div",
    { class: "row linked", "data-key": id },
    caption(
      sessionLink(id, title),
      when(session.updated_at),
      session.origin,
      counted(session.messages, "message"),
      state !== "idle" && badge(state),
    ),
    div(
      "row-actions",
      button("Rename", rename, { icon: "edit", style: "icon-only" }),
      button("Save as Markdown", save, { icon: "download", style: "icon-only" }),
      deleteButton("session", title, () => call("sessions.delete", { id }).then(refresh)),
    ),
  );
}

/**
 * @param {SearchHit} found
 * @param {string} query
 */
function hit(found, query) {
  const words = query.split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const parts = found.snippet.split(new RegExp(`(${words.join("|")})`, "iu"));
  const snippet = h(
    "p",
    { class: "snippet" },
    parts.map((part, index) => (index % 2 ? h("mark", {}, part) : part)),
  );
  const link = h(
    "a",
    { href: `/dashboard/chat/${found.session_id}?message=${found.message_id}` },
    found.title || "Untitled",
  );
  return div(
    "row linked",
    div("grow", caption(link, when(found.created_at), found.role === "user" ? "you" : "Anyy"), snippet),
  );
}
