// One tool: its effective descriptor, its limits and its recent calls.

import { div, fill, h, span } from "../lib/dom.js";
import { counted, duration, json, number, when } from "../lib/format.js";
import { field, form, submitButton } from "../lib/forms.js";
import { icon } from "../lib/icons.js";
import { call } from "../lib/rpc.js";
import { badge, callout, facts, prose, sessionLink, toast, toneOf } from "../lib/ui.js";

/** @type {Record<string, string>} */
const MEANINGS = {
  none: "asks nobody on its own account",
  hook: "rules and grants answer, or you do",
  always: "you decide each call",
  direct: "runs",
  audit: "runs and is recorded",
  confirm: "waits until it is allowed",
  change_plan: "shows a plan first",
  force_change_plan: "always a plan, and always you",
};

/**
 * @param {Tool} tool Saving its limits updates it.
 */
export async function toolDetails(tool) {
  const calls = await call("tools.recent", { name: tool.name, limit: 50 });
  const settings = div("columns");
  const draw = () => fill(settings, policy(tool), limits(tool, draw));
  draw();
  return [
    h("pre", { class: "muted tool-text" }, tool.description),
    tool.hidden ? callout("plain", prose(`The model is not offered this tool: ${tool.hidden}`)) : null,
    settings,
    div("columns", parameters(tool.input_schema), recent(calls)),
  ];
}

/** @param {Tool} tool */
function policy(tool) {
  const explained = (/** @type {string} */ word) => [h("code", {}, word), span("muted", ` ${MEANINGS[word] ?? ""}`)];
  const { output_budget: budget, ...others } = tool.override ?? {};
  const overridden = Object.entries({ ...others, ...budget })
    .filter(([name, value]) => value !== null && name !== "source" && name !== "name")
    .map(([name, value]) => `${name}: ${value}`);
  return div(
    "panel",
    h("h3", {}, "Policy", icon("lock")),
    facts([
      ["Risk", badge(tool.risk)],
      ["Approval", explained(tool.approval_policy)],
      ["Execution", explained(tool.execution_policy)],
      ["Enabled", tool.enabled ? "Yes" : "No"],
      ["Source", tool.source],
      ["Audited as", tool.audit_category],
      ["Override", overridden.length ? h("code", {}, overridden.join("\n")) : "None"],
    ]),
    h("p", { class: "hint" }, prose("These can be changed only in `config.yaml`.")),
  );
}

/**
 * @param {Tool} tool
 * @param {() => void} redraw
 */
function limits(tool, redraw) {
  const own = { timeout_ms: tool.override?.timeout_ms, ...tool.override?.output_budget };
  const effective = { timeout_ms: tool.timeout_ms, ...tool.output_budget };
  /** @type {(name: keyof typeof effective, label: string, hint: string) => HTMLElement} */
  const limit = (name, label, hint) =>
    field(
      label,
      h("input", { name, type: "number", min: 0, value: own[name] || null, placeholder: effective[name] }),
      hint,
    );
  const fields = div(
    "limits",
    limit("timeout_ms", "Timeout, in ms", `Now ${duration(tool.timeout_ms)}`),
    limit("visible_chars", "Visible characters", `Now ${number(effective.visible_chars)}`),
    limit("stored_chars", "Stored characters", `Now ${number(effective.stored_chars)}`),
  );
  const advice =
    "The model gets the visible part of a result; history and audit keep the stored part. An empty box means the tool's own limit.";

  const save = async (/** @type {Record<string, string>} */ values) => {
    const output_budget = { visible_chars: Number(values.visible_chars), stored_chars: Number(values.stored_chars) };
    await call("tools.update_limits", {
      source: tool.source,
      name: tool.name,
      timeout_ms: Number(values.timeout_ms),
      output_budget,
    });
    const { tools } = await call("tools.list", { all: true });
    Object.assign(
      tool,
      tools.find(({ name }) => name === tool.name),
    );
    redraw();
    toast(`Saved to config.yaml. ${tool.name} has these limits from the next turn.`);
  };
  return div(
    "panel",
    h("h3", {}, "Limits"),
    form([fields, h("p", { class: "hint" }, advice)], submitButton("Save limits"), save),
  );
}

/** @param {Tool["input_schema"]} schema */
function parameters(schema) {
  const line = (/** @type {[string, Schema]} */ [name, member]) => {
    const kind = member.enum?.join(" | ") ?? [member.type ?? "any"].flat().join(" | ");
    const required = schema.required?.includes(name) ? ", required" : "";
    return div(
      "",
      h("code", {}, name),
      span("muted", ` ${kind}${required}`),
      member.description && div("hint", member.description),
    );
  };
  const lines = Object.entries(schema.properties ?? {}).map(line);
  const source = h(
    "details",
    {},
    h("summary", {}, icon("chevron"), "JSON Schema"),
    h("pre", { class: "output", tabindex: 0 }, json(schema)),
  );
  return div("panel", h("h3", {}, "Arguments"), lines.length ? lines : span("muted", "It takes none."), source);
}

/** @param {RecentCall[]} calls Latest first. */
function recent(calls) {
  const heading = h("h3", {}, "Recent calls");
  if (!calls.length) return div("panel", heading, span("muted", "It has not been called yet."));
  const times = calls.map(({ micros }) => micros).sort((a, b) => a - b);
  const quantile = (/** @type {number} */ share) => times[Math.ceil(share * times.length) - 1];
  const time = (/** @type {number} */ micros) => duration(micros / 1000);
  const bar = (/** @type {RecentCall} */ { status, micros }) => {
    const element = h("span", {
      class: status === "success" ? "accent" : toneOf(status),
      title: `${status}, ${time(micros)}`,
    });
    element.style.height = `${(100 * micros) / (quantile(1) || 1)}%`;
    return element;
  };
  return div(
    "panel",
    heading,
    span(
      "muted",
      `Last ${counted(calls.length, "call")}: median ${time(quantile(0.5))}, 95th percentile ${time(quantile(0.95))}`,
    ),
    div("latencies", calls.map(bar).reverse()),
    calls
      .slice(0, 5)
      .map((made) =>
        div(
          "recent-call",
          badge(made.status),
          span("grow", time(made.micros)),
          span("muted", when(made.at)),
          sessionLink(made.session_id, "Session"),
        ),
      ),
  );
}
