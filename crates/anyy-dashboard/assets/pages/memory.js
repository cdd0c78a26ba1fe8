// What Anyy remembers between sessions.

import { div, h } from "../lib/dom.js";
import { after } from "../lib/events.js";
import { when } from "../lib/format.js";
import { deleteButton, dialog, field } from "../lib/forms.js";
import { byOffset, pagedList } from "../lib/list.js";
import { call } from "../lib/rpc.js";
import { button, caption, empty, filter, outsideWarning, searchBox, select, sessionLink, sheet } from "../lib/ui.js";

const KINDS = ["profile", "preference", "fact", "note"];

/** @param {Visit} visit */
export async function render({ signal }) {
  const search = searchBox("Search memory", () => list.reset());
  const kind = filter("All kinds", KINDS, () => list.reset());
  /** @type {ReturnType<typeof pagedList<Memory>>} */
  const list = pagedList({
    load: (offset) => byOffset(call("memory.list", { offset, query: search.text() || null, kind: kind.value || null })),
    row: (entry) => row(entry, list.refresh),
    empty: () =>
      search.text() || kind.value
        ? empty("search", "Nothing matches", "Try other words, or another kind.")
        : empty(
            "memory",
            "Nothing remembered yet",
            "Add something here, or tell Anyy: “remember that I am vegetarian”.",
          ),
  });
  after(["tool_execution_end"], list.refresh, signal);
  await list.reset();
  const actions = button("New memory", () => edit(null, list.refresh), { icon: "plus", style: "primary" });
  const head = { title: "Memory", lead: "What each new session starts out knowing about you.", actions };
  return sheet(head, div("toolbar", search.element, kind), list.element);
}

/**
 * @param {Memory} entry
 * @param {() => unknown} refresh
 */
function row(entry, refresh) {
  const { id, content, source } = entry;
  const author = source.startsWith("s_")
    ? sessionLink(source, "from a session")
    : `from ${source === "owner" ? "you" : source}`;
  return h(
    "div",
    { class: "row", "data-key": id },
    caption(
      content,
      entry.kind,
      author,
      when(entry.updated_at),
      entry.room && `only in ${entry.room}`,
      outsideWarning(entry.outside),
    ),
    div(
      "row-actions",
      button("Edit memory", () => edit(entry, refresh), { icon: "edit", style: "icon-only" }),
      deleteButton("memory", content, () => call("memory.remove", { id }).then(refresh)),
    ),
  );
}

/**
 * @param {Memory | null} entry Null for a new one.
 * @param {() => unknown} refresh
 */
function edit(entry, refresh) {
  const fields = [
    field("What to remember", h("textarea", { name: "content", rows: 4, required: true }, entry?.content)),
    field("Kind", select(KINDS, { name: "kind" }, entry?.kind ?? "fact")),
  ];
  dialog({ title: entry ? "Edit memory" : "New memory", action: "Save" }, fields, (values) =>
    (entry ? call("memory.update", { id: entry.id, ...values }) : call("memory.add", values)).then(refresh),
  );
}
