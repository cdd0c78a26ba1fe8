// Scheduled jobs, and how their runs went.

import { div, fill, h, span } from "../lib/dom.js";
import { after } from "../lib/events.js";
import { dateTime, reason, when } from "../lib/format.js";
import { deleteButton, dialog, field } from "../lib/forms.js";
import { byOffset, pagedList } from "../lib/list.js";
import { call } from "../lib/rpc.js";
import {
  badge,
  button,
  callout,
  caption,
  empty,
  expander,
  facts,
  outsideWarning,
  section,
  select,
  sessionLink,
  sheet,
  toast,
} from "../lib/ui.js";

const KINDS = {
  prompt: "Ask the model, and send me its answer",
  reminder: "Send me this text",
  monitor: "Ask the model, and tell me only if it matters",
};

/** @param {Visit} visit */
export async function render({ signal }) {
  const refresh = () => Promise.all([jobs.refresh(), history.refresh()]);
  const which = select(
    { "": "Current", all: "With finished" },
    { "aria-label": "Which automations", onchange: () => jobs.reset() },
  );
  /** @type {ReturnType<typeof pagedList<Job>>} */
  const jobs = pagedList({
    load: (offset) => byOffset(call("automations.list", { offset, all: Boolean(which.value) })),
    row: (job) => jobRow(job, refresh),
    empty: () =>
      empty(
        "automations",
        "Nothing is scheduled",
        "Add an automation here, or tell Anyy: “every weekday at 8, sum up my calendar”.",
      ),
  });
  const history = pagedList({
    load: (offset) => byOffset(call("automations.history", { offset, limit: 20 })),
    row: runRow,
    empty: () => empty("play", "No runs yet", "Each run is listed here, with its result and whether that reached you."),
  });
  after(["turn_start", "turn_end", "notification"], refresh, signal);
  await refresh();
  const actions = [which, button("New automation", () => edit(null, refresh), { icon: "plus", style: "primary" })];
  const head = { title: "Automations", lead: "Work and reminders that run on a schedule.", actions };
  return sheet(head, jobs.element, section("History", history.element));
}

/**
 * @param {Job} job
 * @param {() => unknown} refresh
 */
function jobRow(job, refresh) {
  const { id, state } = job;
  const next = state === "scheduled" && job.next_runs[0] && ["next ", when(Date.parse(job.next_runs[0]))];
  const failure = job.last_run?.status === "failed" && span("bad-text", "last run failed");
  const summary = [caption(job.name, job.kind, job.schedule, next, failure, outsideWarning(job.outside)), badge(state)];
  const isPaused = state === "paused";
  const pause = () => call("automations.update", { id, paused: !isPaused }).then(refresh);
  const run = () =>
    call("automations.run", { id })
      .then(() => toast("Started."))
      .then(refresh);
  return expander(id, summary, async () => {
    const { items: runs } = await call("automations.history", { id, limit: 5 });
    return [
      h("pre", { class: "text" }, job.text),
      ...job.warnings.map((warning) => callout("warn", warning)),
      facts([
        ["Next runs", job.next_runs.map((time) => dateTime(Date.parse(time))).join("\n")],
        [
          "Last runs",
          runs.length > 0 &&
            div(
              "actions",
              runs.map((past) => badge(past.status)),
            ),
        ],
        ["Time zone", job.timezone],
        ["Toolsets", job.toolsets && (job.toolsets.join(", ") || "None")],
        ["Sends to", job.address],
        ["Made by", job.created_by === "owner" ? "You" : sessionLink(job.created_by, "Anyy, in a session")],
      ]),
      div(
        "actions",
        button("Run now", run, { icon: "play" }),
        state !== "finished" && button(isPaused ? "Resume" : "Pause", pause, { icon: isPaused ? "retry" : "pause" }),
        button("Edit", () => edit(job, refresh), { icon: "edit" }),
        span("grow"),
        deleteButton("automation", job.name, () => call("automations.remove", { id }).then(refresh)),
      ),
    ];
  });
}

/** @param {Run} run */
function runRow(run) {
  const { delivery } = run;
  const sent = delivery && span(delivery.status === "failed" ? "bad-text" : "", `delivery ${delivery.status}`);
  return expander(
    `run-${run.id}`,
    [caption(run.job_name, when(run.due_at), run.late && "late", sent), badge(run.status)],
    () => [
      run.output ? h("pre", { class: "text" }, run.output) : null,
      facts([
        ["Due", dateTime(run.due_at)],
        ["Finished", run.finished_at && dateTime(run.finished_at)],
        ["Sent to", delivery?.channel],
        ["Delivery failed", delivery?.error],
        ["Session", sessionLink(run.session_id)],
      ]),
    ],
  );
}

/**
 * @param {Job | null} job Null for a new one.
 * @param {() => unknown} refresh
 */
function edit(job, refresh) {
  const examples = "Such as “tomorrow 9am”, “every 30m” or “0 9 * * 1-5”.";
  const forecast = h("span", { "aria-live": "polite" }, examples);
  const schedule = h("input", {
    name: "schedule",
    value: job?.schedule,
    placeholder: "every weekday at 9",
    required: true,
  });
  schedule.addEventListener("input", async () => {
    const asked = schedule.value;
    const outcome = await call("automations.preview", { schedule: asked, timezone: job?.timezone }).then(
      ({ next_runs }) =>
        `Next: ${next_runs
          .slice(0, 2)
          .map((time) => dateTime(Date.parse(time)))
          .join("; ")}`,
      reason,
    );
    if (asked === schedule.value) fill(forecast, asked ? outcome : examples);
  });
  const toolsets = job?.toolsets?.join(", ") ?? "";
  const fields = [
    field("What to do", h("textarea", { name: "text", rows: 3, required: true }, job?.text)),
    field("When", schedule, forecast),
    field("Kind", select(KINDS, { name: "kind" }, job?.kind)),
    div(
      "pair",
      field("Name", h("input", { name: "name", value: job?.name, placeholder: "Optional" })),
      field("Toolsets", h("input", { name: "toolsets", value: toolsets, placeholder: "The defaults" })),
    ),
  ];
  dialog({ title: job ? "Edit automation" : "New automation", action: "Save" }, fields, async (values) => {
    // An unchanged schedule is left out, since "in 2h" would start again from now.
    /** @type {Record<string, string | undefined>} */
    const before = { schedule: job?.schedule, toolsets, name: job?.name ?? "" };
    const changes = Object.fromEntries(Object.entries(values).filter(([name, value]) => value !== before[name]));
    await (job ? call("automations.update", { id: job.id, ...changes }) : call("automations.create", changes));
    await refresh();
  });
}
