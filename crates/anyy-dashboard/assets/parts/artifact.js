// Files that were attached to a message, or that a tool made. They travel over the RPC, in base64.

import { div, download, h, span } from "../lib/dom.js";
import { byteSize } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { call } from "../lib/rpc.js";
import { button } from "../lib/ui.js";

/** The gateway's own limit. A larger file would not fit into a message. */
const MAX_BYTES = 50_000_000;
/** A larger picture or recording is fetched only when it is saved. */
const SHOWN_BYTES = 8_000_000;
/** No SVG: it is a document, which can hold script. */
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** @param {File} file */
export async function upload(file) {
  if (file.size > MAX_BYTES) throw new Error(`${file.name} is larger than ${byteSize(MAX_BYTES)}.`);
  /** @type {string} */
  const url = await new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
  return call("artifacts.add", { name: file.name, data: url.slice(url.indexOf(",") + 1) });
}

/** @param {Artifact} artifact */
async function content({ id }) {
  const text = atob((await call("artifacts.get", { id })).data);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

/**
 * @param {{name: string, bytes: number}} file
 * @param {HTMLElement} action
 */
export function fileChip({ name, bytes }, action) {
  return span("attachment", icon("file"), span("one-line", name), span("muted", byteSize(bytes)), action);
}

/**
 * A file's name, with its picture or a player where it has one.
 * @param {Artifact} artifact
 * @param {AbortSignal} signal Frees its memory.
 */
export function artifactView(artifact, signal) {
  const { name, media_type: type } = artifact;
  const save = async () => download(name, await content(artifact));
  const view = div(
    "artifact",
    fileChip(artifact, button(`Save ${name}`, save, { icon: "download", style: "icon-only" })),
  );
  const isPicture = PICTURES.includes(type);
  if (artifact.bytes > SHOWN_BYTES || !(isPicture || type.startsWith("audio/"))) return view;
  const show = (/** @type {BlobPart} */ bytes) => {
    if (signal.aborted) return;
    const src = URL.createObjectURL(new Blob([bytes], { type }));
    signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    view.prepend(isPicture ? h("img", { src, alt: name }) : h("audio", { src, controls: true }));
  };
  // If the file has expired, its name stays, and saving it says why that fails.
  content(artifact).then(show, () => {});
  return view;
}
