// Numbers and times for people, in the browser's language and time zone.

import { h } from "./dom.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const relative = new Intl.RelativeTimeFormat(undefined, { numeric: "auto", style: "short" });

export const number = new Intl.NumberFormat().format;
export const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 }).format;
export const percent = new Intl.NumberFormat(undefined, { style: "percent" }).format;
export const dateTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }).format;
export const date = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" }).format;
export const longDate = new Intl.DateTimeFormat(undefined, { dateStyle: "full" }).format;
export const shortDate = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" }).format;
export const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" }).format;

/** @param {number} at Unix milliseconds. */
function fromNow(at) {
  const gap = at - Date.now();
  const size = Math.abs(gap);
  if (size < MINUTE) return relative.format(0, "second");
  if (size < HOUR) return relative.format(Math.round(gap / MINUTE), "minute");
  if (size < DAY) return relative.format(Math.round(gap / HOUR), "hour");
  return size < 7 * DAY ? relative.format(Math.round(gap / DAY), "day") : date(at);
}

/**
 * A time as its distance from now, with the exact time as a tooltip.
 * @param {number} at Unix milliseconds.
 */
export function when(at) {
  return h("time", { class: "relative", datetime: new Date(at).toISOString(), title: dateTime(at) }, fromNow(at));
}

/** Brings every time made by {@link when} up to date. */
export function refreshTimes() {
  for (const time of document.querySelectorAll("time.relative")) {
    time.textContent = fromNow(Date.parse(time.getAttribute("datetime") ?? ""));
  }
}

/** @param {number} ms */
export function duration(ms) {
  /** @type {(value: number, unit: string) => string} */
  const of = (value, unit) => `${number(Number(value.toFixed(value < 10 ? 1 : 0)))} ${unit}`;
  if (ms < 1000) return of(ms, "ms");
  if (ms < 2 * MINUTE) return of(ms / 1000, "s");
  return ms < 2 * HOUR ? of(ms / MINUTE, "min") : of(ms / HOUR, "h");
}

/** @param {number} bytes */
export function byteSize(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/**
 * `1 file`, `2 files`.
 * @param {number} count
 * @param {string} noun One whose plural adds an `s`.
 */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {unknown} value */
export function json(value) {
  return JSON.stringify(value, null, 2);
}

/** @param {unknown} error */
export function reason(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}
