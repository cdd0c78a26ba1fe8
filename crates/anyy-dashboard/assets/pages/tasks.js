// The owner's to-do list.

import { div, h, span } from "../lib/dom.js";
import { after } from "../lib/events.js";
import { date, dateTime } from "../lib/format.js";
import { deleteButton, dialog, field } from "../lib/forms.js";
import { byOffset, pagedList } from "../lib/list.js";
import { call } from "../lib/rpc.js";
import { badge, button, caption, empty, outsideWarning, select, sheet } from "../lib/ui.js";

const STATUSES = { open: "Open", in_progress: "In progress", done: "Done", cancelled: "Cancelled" };
const PRIORITIES = { low: "Low", normal: "Normal", high: "High" };

/** @param {Visit} visit */
export async function render({ signal }) {
  const which = select(
    { "": "Unfinished", all: "All tasks" },
    { "aria-label": "Which tasks", onchange: () => list.reset() },
  );
  /** @type {ReturnType<typeof pagedList<Task>>} */
  const list = pagedList({
    load: (offset) => byOffset(call("tasks.list", { offset, all: Boolean(which.value) })),
    row: (task) => row(task, list.refresh),
    empty: () =>
      empty("tasks", "Nothing to do", "Add a task here, or tell Anyy: “remind me to renew my passport by Friday”."),
  });
  after(["tool_execution_end"], list.refresh, signal);
  await list.reset();
  const actions = [which, button("New task", () => edit(null, list.refresh), { icon: "plus", style: "primary" })];
  return sheet({ title: "Tasks", lead: "What you and Anyy keep track of, most urgent first.", actions }, list.element);
}

/**
 * @param {Task} task
 * @param {() => unknown} refresh
 */
function row(task, refresh) {
  const { id, title, due_at } = task;
  const isOver = task.status === "done" || task.status === "cancelled";
  const toggle = () => call("tasks.update", { id, status: isOver ? "open" : "done" }).then(refresh);
  const isLate =
    due_at !== null && !isOver && (task.all_day ? new Date(due_at).setHours(24, 0, 0, 0) : due_at) < Date.now();
  const due =
    due_at &&
    span(isLate ? "bad-text" : "", `${isLate ? "Was due" : "Due"} ${(task.all_day ? date : dateTime)(due_at)}`);
  const reminder = task.remind_at && task.remind_at !== due_at && `Reminder ${dateTime(task.remind_at)}`;
  return h(
    "div",
    { class: `row task ${isOver ? "over" : ""}`, "data-key": id },
    span("tick", button(`${isOver ? "Reopen" : "Finish"}: ${title}`, toggle, { icon: "check", style: "icon-only" })),
    caption(title, due, reminder, task.notes, outsideWarning(task.outside)),
    task.priority === "high" && !isOver && badge("high", "warn"),
    (task.status === "in_progress" || task.status === "cancelled") && badge(task.status),
    div(
      "row-actions",
      button("Edit task", () => edit(task, refresh), { icon: "edit", style: "icon-only" }),
      deleteButton("task", title, () => call("tasks.remove", { id }).then(refresh)),
    ),
  );
}

/**
 * @param {Task | null} task Null for a new one.
 * @param {() => unknown} refresh
 */
function edit(task, refresh) {
  /** @type {(name: string, at: number | null | undefined, example: string) => HTMLElement} */
  const time = (name, at, example) => h("input", { name, placeholder: at ? dateTime(at) : example });
  const hint = task && "Empty keeps it; “none” clears it.";
  const fields = [
    field("Title", h("input", { name: "title", value: task?.title, required: true })),
    div(
      "pair",
      field("Due", time("due", task?.due_at, "tomorrow 9am"), hint),
      field("Remind me", time("remind", task?.remind_at, "1h before"), hint),
    ),
    div(
      "pair",
      field("Priority", select(PRIORITIES, { name: "priority" }, task?.priority ?? "normal")),
      task && field("Status", select(STATUSES, { name: "status" }, task.status)),
    ),
    field("Notes", h("textarea", { name: "notes", rows: 3 }, task?.notes)),
  ];
  dialog({ title: task ? "Edit task" : "New task", action: "Save" }, fields, async (values) => {
    const changes = { ...values, due: values.due || null, remind: values.remind || null };
    await (task ? call("tasks.update", { id: task.id, ...changes }) : call("tasks.create", changes));
    await refresh();
  });
}
