// The inbox of what waits for the owner, and the approvals that last.

import { div, fill } from "../lib/dom.js";
import { after, listen } from "../lib/events.js";
import { when } from "../lib/format.js";
import { pagedList } from "../lib/list.js";
import { call } from "../lib/rpc.js";
import { button, caption, empty, section, sheet, toast } from "../lib/ui.js";
import { approvalCard } from "../parts/approval.js";

/** @param {Visit} visit */
export async function render({ signal }) {
  const inbox = div("stack");
  const nothing = empty(
    "approvals",
    "Nothing is waiting for you",
    "When Anyy wants to change something, the plan appears here, wherever it was raised.",
  );
  /** @type {Map<string, HTMLElement>} */
  const cards = new Map();
  /** @type {Set<string>} */
  const decided = new Set();

  // A new request goes last, so that it never takes the place of one that is being read.
  const add = (/** @type {Approval} */ approval) => {
    if (cards.has(approval.id) || decided.has(approval.id)) return;
    nothing.remove();
    cards.set(approval.id, inbox.appendChild(approvalCard(approval)));
  };
  listen((event) => {
    if (event.type === "approval_requested") add(event.approval);
    if (event.type !== "approval_decided") return;
    decided.add(event.approval_id);
    cards.get(event.approval_id)?.remove();
    if (cards.delete(event.approval_id)) toast(`The request was ${event.status}.`);
    if (!cards.size) fill(inbox, nothing);
  }, signal);

  /** @type {ReturnType<typeof pagedList<Grant>>} */
  const grants = pagedList({
    load: async () => ({ items: await call("grants.list"), next: null }),
    row: ({ id, allows, holder, created_at }) => {
      const revoke = () => call("grants.revoke", { id }).then(grants.refresh);
      return div("row", caption(allows, holder.replace(":", " "), when(created_at)), button("Revoke", revoke));
    },
    empty: () =>
      empty(
        "lock",
        "No lasting approvals",
        "Answer “for this session” or “always in this workspace”, and you can take it back here.",
      ),
  });
  after(["approval_decided"], grants.refresh, signal);

  fill(inbox, nothing);
  const [waiting] = await Promise.all([call("approvals.list"), grants.reset()]);
  waiting.forEach(add);
  const head = { title: "Approvals", lead: "Anyy does exactly what is shown, and nothing until you say so." };
  return sheet(head, inbox, section("Lasting approvals", grants.element));
}
