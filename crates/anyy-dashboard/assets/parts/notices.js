// Reminders and other notices for the owner, as toasts.

import { div, h } from "../lib/dom.js";
import { route } from "../lib/router.js";
import { call } from "../lib/rpc.js";
import { sessionLink, toast } from "../lib/ui.js";

/** The toasts of waiting requests, by the request's id. @type {Map<string, HTMLElement>} */
const requests = new Map();

/** @param {AgentEvent} event */
export async function showNotice(event) {
  if (event.type === "approval_decided") {
    requests.get(event.approval_id)?.remove();
    requests.delete(event.approval_id);
  }
  if (event.type !== "notification") return;

  // The notice of a request is written for a terminal. Here, the request has a card.
  const request = (await call("approvals.list").catch(() => [])).find(({ id }) => event.text.includes(id));
  if (!request) return toast([div("clamp", event.text), sessionLink(event.session_id)], "accent");
  const { name, id } = route();
  if (name === "approvals" || id === request.session_id) return;
  const link = h("a", { href: "/dashboard/approvals" }, "Review");
  const subject = request.question?.text ?? request.plan.summary;
  requests.set(request.id, toast([div("clamp", `Waiting for you: ${subject}`), link], "accent"));
}
