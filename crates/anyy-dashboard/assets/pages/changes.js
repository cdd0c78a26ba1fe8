// The timeline of applied plans, each with its diff and a way to take it back.

import { div, h, span } from "../lib/dom.js";
import { after } from "../lib/events.js";
import { clock, longDate } from "../lib/format.js";
import { pagedList } from "../lib/list.js";
import { call } from "../lib/rpc.js";
import { badge, button, callout, caption, empty, expander, facts, sessionLink, sheet, toast } from "../lib/ui.js";
import { changeSet } from "../parts/diff.js";

/** @param {Visit} visit */
export async function render({ signal }) {
  /** @type {ReturnType<typeof pagedList<Plan>>} */
  const timeline = pagedList({
    style: "timeline",
    load: async (before) => {
      const { plans, next } = await call("plans.list", { before });
      return { items: plans, next };
    },
    row: (plan, previous) => {
      const day = longDate(plan.created_at);
      const heading = previous && longDate(previous.created_at) === day ? [] : [h("h2", {}, day)];
      return [...heading, entry(plan, timeline.refresh)];
    },
    empty: () =>
      empty(
        "changes",
        "No changes yet",
        "Every change that Anyy makes to your files is listed here, and can be undone.",
      ),
  });
  after(["tool_execution_end"], timeline.refresh, signal);
  await timeline.reset();
  return sheet(
    { title: "Changes", lead: "What Anyy did to your files, latest first. Open one to see it or undo it." },
    timeline.element,
  );
}

/**
 * @param {Plan} plan
 * @param {() => unknown} refresh
 */
function entry(plan, refresh) {
  const place = h("span", { title: plan.workspace }, plan.workspace.split("/").at(-1));
  const summary = [
    caption(plan.headline, h("code", {}, plan.tool), place, clock(plan.created_at)),
    plan.status !== "applied" && badge(plan.status),
  ];
  return div(
    `moment card ${plan.status}`,
    expander(plan.id, summary, () => inside(plan.id, refresh)),
  );
}

/**
 * @param {string} id
 * @param {() => unknown} refresh
 */
async function inside(id, refresh) {
  const plan = await call("plans.get", { id });
  const undo = async () => {
    const done = await call("plans.undo", { id });
    toast(`Undone: ${done.plan.headline}`);
    await refresh();
  };
  const uncovered = plan.uncovered?.map(({ path }) => path).join(", ");
  return [
    plan.preview
      ? changeSet(plan.preview)
      : callout("plain", "This plan has expired. Its diff is gone, and it cannot be undone."),
    uncovered ? callout("warn", `Undo cannot restore: ${uncovered}`) : null,
    facts([
      ["Plan", plan.summary],
      ["Workspace", h("code", {}, plan.workspace)],
      ["Id", h("code", {}, plan.id)],
    ]),
    div(
      "actions",
      plan.status === "applied" &&
        button(plan.undoes ? "Redo" : "Undo", undo, { icon: plan.undoes ? "retry" : "undo" }),
      span("grow"),
      sessionLink(plan.session_id),
    ),
  ];
}
