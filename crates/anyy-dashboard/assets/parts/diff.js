// A change set: its files, and their diffs.

import { div, h, span } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge } from "../lib/ui.js";

/** In a set with more files than this, diffs start folded, so that the list of files can be read as a whole. */
const OPEN_FILES = 6;

/** @typedef {{sign: string, text: string, before?: number, after?: number, changed?: [number, number]}} Line */

/** @param {Preview} preview */
export function changeSet(preview) {
  const { files, omitted, deleted, changed, created } = preview;
  const counts = Object.entries({ Delete: deleted, Change: changed, Create: created }).filter(([, count]) => count);
  const totals = counts.map(([verb, count]) => span("detail", `${verb} ${counted(count, "file")}`));
  return div(
    "change-set",
    files.length > 1 && div("details", totals),
    files.map((file) => fileDiff(file, files.length <= OPEN_FILES)),
    omitted > 0 && h("p", { class: "warn-text" }, `And ${omitted} more, which are counted above but not listed.`),
  );
}

/**
 * @param {FilePreview} file
 * @param {boolean} open
 */
function fileDiff(file, open) {
  const head = [
    badge(file.action),
    // A line break in a name could pass for another file.
    span("file-path", file.path.replaceAll("\n", "\\n")),
    file.notes.length > 0 && span("muted", file.notes.join(", ")),
    file.added > 0 && span("good-text", `+${file.added}`),
    file.removed > 0 && span("bad-text", `−${file.removed}`),
  ];
  const cut = file.diff_cut && div("diff-note warn-text", "Not all of this diff is shown.");
  if (!file.diff) return div("file", div("file-head", head), cut);
  const lines = h("div", { class: "diff", tabindex: 0, role: "group", "aria-label": `Changes to ${file.path}` });
  lines.append(...markEdits(parse(file.diff)).map(row));
  return h("details", { class: "file", open }, h("summary", { class: "file-head" }, head, icon("chevron")), lines, cut);
}

/**
 * Numbers the lines of unified hunks.
 * @param {string} diff
 * @returns {Line[]}
 */
function parse(diff) {
  let [before, after] = [0, 0];
  return diff
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => {
      const [sign, text] = [line.charAt(0), line.slice(1)];
      const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
      if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
      if (sign === "-") return { sign, text, before: before++ };
      if (sign === "+") return { sign, text, after: after++ };
      return sign === " " ? { sign, text, before: before++, after: after++ } : { sign: "@", text: line };
    });
}

/**
 * Where some lines were replaced by as many others, finds the part of each that differs.
 * @param {Line[]} lines
 */
function markEdits(lines) {
  const signs = lines.map((line) => line.sign).join("");
  for (const { 1: removed, 2: added, index } of signs.matchAll(/(-+)(\+*)/g)) {
    if (removed.length !== added.length) continue;
    for (let at = index; at < index + removed.length; at++) markPair(lines[at], lines[at + removed.length]);
  }
  return lines;
}

/** @param {[Line, Line]} pair */
function markPair(...pair) {
  const [old, now] = pair.map((line) => line.text.match(/[\p{L}\p{N}\p{M}_]+|./gsu) ?? []);
  const shorter = Math.min(old.length, now.length);
  let [same, sameAtEnd] = [0, 0];
  while (same < shorter && old[same] === now[same]) same++;
  while (same + sameAtEnd < shorter && old.at(-1 - sameAtEnd) === now.at(-1 - sameAtEnd)) sameAtEnd++;
  const [head, tail] = [old.slice(0, same).join(""), old.slice(old.length - sameAtEnd).join("")];
  if (!(head + tail).trim()) return;
  for (const line of pair) line.changed = [head.length, line.text.length - tail.length];
}

/** @param {Line} line */
function row({ sign, text, before, after, changed }) {
  if (sign === "@") return div("diff-note", text);
  const [from, to] = changed ?? [0, 0];
  const content = [text.slice(0, from), from < to && h("mark", {}, text.slice(from, to)), text.slice(to)];
  const kind = { "+": "added", "-": "removed" }[sign] ?? "";
  return div(`line ${kind}`, span("number", before), span("number", after), span("sign", sign), span("code", content));
}
