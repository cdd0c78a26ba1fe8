// A request for approval, or a question, with the ways to answer it.

import { div, h, span } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { dialog, field, form, submitButton } from "../lib/forms.js";
import { icon } from "../lib/icons.js";
import { call } from "../lib/rpc.js";
import { badge, button, caption, facts, prose, sessionLink } from "../lib/ui.js";
import { changeSet } from "./diff.js";

const ACCESS = {
  read: "Read only",
  workspace: "May change the workspace; no network",
  network: "May change the workspace and use the network",
  full: "Full access: anything that you can do",
};

/**
 * Resolves once the answer is recorded. The method itself returns only when the turn is over.
 * @param {object} answer
 */
function decide(answer) {
  return new Promise((resolve, reject) => {
    const onEvent = (/** @type {AgentEvent} */ event) => event.type === "approval_decided" && resolve(null);
    call("approvals.decide", answer, onEvent).then(resolve, reject);
  });
}

/**
 * Its owner removes it on the `approval_decided` event, wherever the answer came from.
 * @param {Approval} approval
 * @param {string} [shownSession] The session that is already in view.
 */
export function approvalCard(approval, shownSession) {
  const { id, plan, question } = approval;
  const link = approval.session_id !== shownSession && sessionLink(approval.session_id);
  const title = question ? question.text : plan.summary;
  const head = h(
    "header",
    {},
    div("approval-icon", icon(question ? "question" : "approvals")),
    caption(title, h("code", {}, approval.tool_name), approval.label, when(approval.created_at), link),
    !question && badge(plan.risk),
  );
  const rest = question ? [answers(id, question)] : [effects(approval), decisions(approval)];
  const label = question ? "Question" : "Request for approval";
  return h("article", { class: "card approval", "data-approval": id, "aria-label": label }, head, rest);
}

/** @param {Approval} approval */
function effects({ plan, reason }) {
  const access = plan.access && span(plan.access === "full" ? "bad-text" : "", ACCESS[plan.access]);
  return div(
    "approval-body",
    plan.command !== null && h("pre", { class: "command" }, plan.command),
    plan.details.length > 0 && facts(plan.details),
    plan.changes && changeSet(plan.changes),
    plan.forecast && [h("h3", {}, "Expected, from a rehearsal. The real run may differ."), changeSet(plan.forecast)],
    facts([
      ["In", plan.directory && h("code", {}, plan.directory)],
      ["Access", access],
      ["Undo", prose(plan.undo)],
      ["Asked because", reason],
    ]),
  );
}

/** @param {Approval} approval */
function decisions({ id, grant }) {
  const approve = (/** @type {string} */ scope) => () => decide({ id, decision: "approve", scope });
  const deny = () => {
    const why = field(
      "What should it do instead?",
      h("textarea", { name: "text", rows: 2 }),
      "Optional. The model is told.",
    );
    dialog({ title: "Deny this request", action: "Deny", style: "danger" }, why, ({ text }) =>
      decide({ id, decision: "deny", text: text || null }),
    );
  };
  return h(
    "footer",
    {},
    div(
      "actions",
      button("Approve", approve("once"), { icon: "check", style: "primary" }),
      button("Deny", deny, { icon: "close" }),
      span("grow"),
      grant &&
        div(
          "actions",
          button("Allow for this session", approve("session")),
          button("Always in this workspace", approve("workspace")),
        ),
    ),
    grant && h("p", { class: "hint" }, `A lasting approval allows: ${grant}`),
  );
}

/**
 * @param {string} id
 * @param {Question} question
 */
function answers(id, { choices }) {
  const answer = (/** @type {string} */ text) => decide({ id, decision: "answer", text });
  const own = h("input", { name: "text", required: true, placeholder: "Your answer", "aria-label": "Your answer" });
  return h(
    "footer",
    { class: "answers" },
    choices.length > 0 &&
      div(
        "actions",
        choices.map((choice) => button(choice, () => answer(choice))),
      ),
    form(own, submitButton("Answer"), ({ text }) => answer(text)),
  );
}
