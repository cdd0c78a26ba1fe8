// The log of what was done, and who allowed it.

import { div, fill, h } from "../lib/dom.js";
import { after } from "../lib/events.js";
import { dateTime, json, number } from "../lib/format.js";
import { pagedList } from "../lib/list.js";
import { call } from "../lib/rpc.js";
import { badge, button, callout, caption, empty, expander, facts, filter, sessionLink, sheet } from "../lib/ui.js";

const PAGE = 50;

/** @param {Visit} visit */
export async function render({ signal }) {
  const category = filter("All categories", [], () => list.reset());
  /** @type {ReturnType<typeof pagedList<AuditEntry>>} */
  const list = pagedList({
    load: async (before) => {
      const items = await call("audit.list", { before, limit: PAGE, category: category.value || null });
      return { items, next: items[PAGE - 1]?.seq };
    },
    row,
    empty: () =>
      empty(
        "audit",
        "Nothing recorded",
        "Each call that changes something is recorded here, and each of your decisions.",
      ),
  });
  after(["tool_execution_end", "approval_decided"], list.refresh, signal);
  const [categories] = await Promise.all([call("audit.categories"), list.reset()]);
  category.append(...categories.map((name) => h("option", {}, name)));

  const verdict = h("div", { role: "status" });
  const verify = async () => {
    const { entries, head, broken_at } = await call("audit.verify");
    fill(
      verdict,
      broken_at === null
        ? callout("good", `The chain is intact. Entries: ${number(entries)}. `, head && ["Head: ", h("code", {}, head)])
        : callout("bad", `The log is broken at entry ${broken_at}: it was changed or removed.`),
    );
  };
  const actions = [category, button("Verify the chain", verify, { icon: "approvals" })];
  return sheet(
    { title: "Audit", lead: "What was done, and who allowed it. Each entry's hash covers the one before.", actions },
    verdict,
    list.element,
  );
}

/** @param {AuditEntry} entry */
function row(entry) {
  const { seq, detail, event } = entry;
  const what = div("one-line", detail.summary ?? entry.tool_name ?? `${entry.category} ${event}`);
  const tool = entry.tool_name && h("code", {}, entry.tool_name);
  const summary = [
    caption(what, `#${seq}`, dateTime(entry.at), entry.category, tool, detail.by && `by ${detail.by}`),
    badge((event === "call" && detail.status) || event),
  ];
  return expander(String(seq), summary, () => [
    h("pre", { class: "output", tabindex: 0 }, json(detail)),
    facts([
      ["Hash", h("code", {}, entry.hash)],
      ["Session", sessionLink(entry.session_id)],
    ]),
  ]);
}
