// Every tool, by toolset, with a search and filters.

import { div, fill, h, span } from "../lib/dom.js";
import { reason } from "../lib/format.js";
import { call } from "../lib/rpc.js";
import { badge, callout, caption, empty, expander, filter, prose, searchBox, sheet } from "../lib/ui.js";
import { toolDetails } from "../parts/tool-details.js";

const RISKS = [
  "read",
  "runtime-low",
  "runtime-high",
  "config-low",
  "config-high",
  "credential-high",
  "dangerous",
  "force-required",
];

/** @param {Visit} visit */
export async function render({ id }) {
  const catalog = await call("tools.list", { all: true });
  const { tools } = catalog;
  const distinct = (/** @type {"toolset" | "source"} */ name) => [...new Set(tools.map((tool) => tool[name]))];
  const search = searchBox("Search tools", narrow);
  const filters = {
    toolset: filter("All toolsets", distinct("toolset"), narrow),
    source: filter("All sources", distinct("source"), narrow),
    risk: filter(
      "Any risk",
      RISKS.filter((risk) => tools.some((tool) => tool.risk === risk)),
      narrow,
    ),
  };
  const rows = new Map(tools.map((tool) => [tool, row(tool)]));
  const groups = div("stack");

  function narrow() {
    const words = search.text().toLowerCase().split(/\s+/);
    const shown = tools.filter(
      (tool) =>
        words.every((word) => `${tool.name} ${tool.toolset} ${tool.description}`.toLowerCase().includes(word)) &&
        Object.entries(filters).every(
          ([name, { value }]) => !value || tool[/** @type {keyof typeof filters} */ (name)] === value,
        ),
    );
    const sections = [...Map.groupBy(shown, (tool) => tool.toolset)].map(([name, members]) =>
      h(
        "section",
        {},
        toolsetHead(name, catalog.default_toolsets.includes(name)),
        div(
          "card",
          members.map((tool) => rows.get(tool)),
        ),
      ),
    );
    fill(groups, shown.length ? sections : empty("search", "No tool matches", "Try other words, or clear a filter."));
  }

  // Such a toolset has no row that could say what is wrong with it.
  const lacking = catalog.toolsets
    .filter((set) => set.selected && !set.tools.length)
    .map((set) => `The toolset \`${set.name}\` has no tools. ${set.problems.map(reason).join(" ")}`);
  narrow();
  const linked = [...rows].find(([tool]) => tool.name === id)?.[1];
  if (linked) {
    linked.open = true;
    requestAnimationFrame(() => linked.scrollIntoView());
  }
  return sheet(
    {
      title: "Tools",
      lead: "What the model can call, and how each call is governed. Open a tool to change its limits.",
    },
    [...catalog.warnings, ...lacking].map((warning) => callout("warn", prose(warning))),
    div("toolbar", search.element, Object.values(filters)),
    groups,
  );
}

/**
 * @param {string} name
 * @param {boolean} isDefault
 */
function toolsetHead(name, isDefault) {
  const columns = div(
    "policy policy-names",
    ["Risk", "Approval", "Execution"].map((label) => span("", label)),
  );
  return div("toolset-head", h("h2", {}, name), !isDefault && badge("not in new sessions"), columns);
}

/** @param {Tool} tool */
function row(tool) {
  const name = caption([tool.name, " ", tool.hidden && badge(tool.enabled ? "not offered" : "disabled")]);
  name.append(div("one-line muted tool-description", tool.description));
  const summary = [
    name,
    div("policy", badge(tool.risk), span("", tool.approval_policy), span("", tool.execution_policy)),
  ];
  const element = expander(tool.name, summary, () => toolDetails(tool));
  element.classList.add("tool");
  return element;
}
