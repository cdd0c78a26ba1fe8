// Tokens by day, model, session and automation.

import { div, fill, h, span } from "../lib/dom.js";
import { compact, counted, number, percent, reason, shortDate } from "../lib/format.js";
import { call } from "../lib/rpc.js";
import { callout, empty, section, select, sessionLink, sheet } from "../lib/ui.js";

const PERIODS = { 7: "Last 7 days", 30: "Last 30 days", 90: "Last 90 days" };
const SERIES = /** @type {const} */ ({ cached: "Cached input", fresh: "Other input", output: "Output" });
const TOP = 8;
const DAY_MS = 86_400_000;

export async function render() {
  const body = div("stack");
  const draw = async () =>
    fill(body, await report(Number(period.value)).catch((error) => callout("bad", reason(error))));
  /** @type {HTMLSelectElement} */
  const period = select(PERIODS, { "aria-label": "Period", onchange: draw }, "30");
  await draw();
  return sheet({ title: "Usage", lead: "Tokens sent to and received from your models.", actions: period }, body);
}

/** @param {number} days */
async function report(days) {
  const by = (/** @type {string} */ key) => call("usage.report", { by: key, days, limit: key === "day" ? days : TOP });
  const [daily, models, sessions, jobs] = await Promise.all(["day", "model", "session", "job"].map(by));
  if (!daily.length)
    return [
      empty("usage", "No tokens used", "Once Anyy has talked to a model in this period, the figures appear here."),
    ];

  const sum = (/** @type {Exclude<keyof Usage, "key" | "name">} */ name) =>
    daily.reduce((sofar, day) => sofar + day[name], 0);
  const figures = {
    Requests: number(sum("requests")),
    "Input tokens": compact(sum("input")),
    "Read from cache": percent(sum("cache_read") / (sum("input") || 1)),
    "Output tokens": compact(sum("output")),
  };
  const legend = div(
    "legend",
    Object.entries(SERIES).map(([name, label]) => span("", span(`swatch ${name}`), label)),
  );
  return [
    div(
      "figures",
      Object.entries(figures).map(([label, value]) => div("card figure", span("muted", label), h("strong", {}, value))),
    ),
    div(
      "card padded",
      div("actions", h("h2", { class: "grow" }, "Tokens by day"), legend),
      chart(everyDay(daily, days)),
    ),
    div(
      "columns",
      ranking("By model", models, (row) => row.key),
      ranking("Largest sessions", sessions, (row) => sessionLink(row.key, row.name || row.key)),
      ranking("By automation", jobs, (row) => row.name || row.key),
    ),
  ];
}

/** @param {Usage} usage */
function total(usage) {
  return usage.input + usage.output;
}

/**
 * Adds the days on which nothing was used.
 * @param {Usage[]} used
 * @param {number} days
 * @returns {Usage[]}
 */
function everyDay(used, days) {
  const now = new Date();
  // The gateway's time zone can be a day ahead of the browser's.
  const last = Math.max(
    Date.UTC(now.getFullYear(), now.getMonth(), now.getDate()),
    ...used.map((day) => Date.parse(day.key)),
  );
  const first = Math.min(last - (days - 1) * DAY_MS, ...used.map((day) => Date.parse(day.key)));
  return Array.from({ length: (last - first) / DAY_MS + 1 }, (_, index) => {
    const key = new Date(first + index * DAY_MS).toISOString().slice(0, 10);
    return used.find((day) => day.key === key) ?? { key, requests: 0, input: 0, output: 0, cache_read: 0 };
  });
}

/**
 * One part for each series, the whole of them `100 * total / scale` per cent long.
 * @param {Usage} usage
 * @param {number} scale
 */
function segments(usage, scale) {
  const parts = { cached: usage.cache_read, fresh: usage.input - usage.cache_read, output: usage.output };
  return Object.entries(parts).map(([name, tokens]) => {
    const part = span(name);
    part.style.flexBasis = `${(100 * tokens) / scale}%`;
    return part;
  });
}

/** @param {Usage[]} days */
function chart(days) {
  const peak = Math.max(4, ...days.map(total));
  const unit = 10 ** Math.floor(Math.log10(peak / 4));
  const step = unit * Math.ceil(peak / 4 / unit);
  const label = (/** @type {Usage} */ day) => shortDate(new Date(`${day.key}T12:00`));
  const bars = days.map((day) => {
    const words = `${label(day)}: ${number(day.input)} in, ${number(day.cache_read)} of them cached; ${number(day.output)} out`;
    return h("div", { class: "bar", role: "img", title: words, "aria-label": words }, segments(day, 4 * step));
  });
  return div(
    "chart",
    div(
      "chart-scale",
      [4, 3, 2, 1, 0].map((line) => span("", compact(line * step))),
    ),
    div("chart-bars", bars),
    div(
      "chart-days",
      [days[0], days[days.length >> 1], days[days.length - 1]].map((day) => span("", label(day))),
    ),
  );
}

/**
 * @param {string} title
 * @param {Usage[]} rows
 * @param {(row: Usage) => import("../lib/dom.js").Child} nameOf
 */
function ranking(title, rows, nameOf) {
  const largest = rows
    .filter((row) => row.key)
    .sort((a, b) => total(b) - total(a))
    .slice(0, TOP);
  const line = (/** @type {Usage} */ row) =>
    h(
      "div",
      { class: "rank", title: counted(row.requests, "request") },
      span("one-line", nameOf(row)),
      span("muted", compact(total(row))),
      div("meter", segments(row, total(largest[0]) || 1)),
    );
  return largest.length > 0 && div("card padded", section(title, largest.map(line)));
}
