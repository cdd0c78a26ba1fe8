// The box in which a message is written, and its attachments.

import { div, fill, h, span } from "../lib/dom.js";
import { reason } from "../lib/format.js";
import { button, toast } from "../lib/ui.js";
import { fileChip, upload } from "./artifact.js";

/**
 * @param {object} chat
 * @param {() => string} chat.draftKey Where unsent text is kept while the tab is open.
 * @param {(text: string, files: Artifact[]) => Promise<unknown>} chat.send
 * @param {() => unknown} chat.stop
 */
export function composer({ draftKey, send, stop }) {
  /** @type {File[]} */
  let files = [];
  const chips = div("actions");
  const status = span("one-line");
  const box = h("textarea", { rows: 1, autofocus: true, "aria-label": "Message" });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const sendButton = button("Send", submit, { icon: "send", style: "icon-only" });
  const stopButton = button("Stop", stop, { icon: "stop", style: "icon-only" });
  sendButton.classList.add("send");

  function changed() {
    sessionStorage.setItem(draftKey(), box.value);
    sendButton.disabled = !box.value.trim() && !files.length;
    box.style.height = "";
    if (box.scrollHeight > box.clientHeight) box.style.height = `${box.scrollHeight}px`;
  }

  /** @param {string} text */
  function write(text) {
    box.value = text;
    changed();
  }

  /** @param {File[]} chosen */
  function setFiles(chosen) {
    files = chosen;
    const chip = (/** @type {File} */ file) => {
      const remove = () => setFiles(files.filter((other) => other !== file));
      return fileChip(
        { name: file.name, bytes: file.size },
        button(`Remove ${file.name}`, remove, { icon: "close", style: "icon-only" }),
      );
    };
    fill(chips, files.map(chip));
    changed();
  }

  async function submit() {
    const [text, attached] = [box.value.trim(), files];
    if (!text && !attached.length) return;
    write("");
    setFiles([]);
    try {
      await send(text, await Promise.all(attached.map(upload)));
    } catch (error) {
      write([text, box.value].join("\n").trim());
      setFiles([...attached, ...files]);
      toast(reason(error), "bad");
    }
  }

  box.addEventListener("input", changed);
  box.addEventListener("keydown", (event) => {
    // Safari reports the Enter that ends an input method's composition with code 229 alone.
    const isComposing = event.isComposing || event.keyCode === 229;
    if (event.key === "Escape" && !isComposing && !stopButton.hidden) stopButton.click();
    if (event.key !== "Enter" || event.shiftKey || isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    submit();
  });
  box.addEventListener("paste", ({ clipboardData: data }) => {
    // Spreadsheets put a picture of the cells beside their text.
    if (data && !data.types.includes("text/plain")) setFiles([...files, ...data.files]);
  });
  picker.addEventListener("change", () => {
    setFiles([...files, ...(picker.files ?? [])]);
    picker.value = "";
  });

  write(sessionStorage.getItem(draftKey()) ?? "");
  requestAnimationFrame(changed);
  const attach = button("Attach files", () => picker.click(), { icon: "attach", style: "icon-only" });
  const keys = span("keys", "Enter sends · Shift+Enter adds a line · Esc stops");
  return {
    element: div(
      "composer",
      div("composer-box", chips, attach, box, stopButton, sendButton),
      div("composer-foot", status, keys),
      picker,
    ),
    status,
    /** @param {string} text */
    suggest(text) {
      write(text);
      box.focus();
    },
    /** @param {boolean} isWorking */
    setWorking(isWorking) {
      stopButton.hidden = !isWorking;
      box.placeholder = isWorking ? "Add something, and Anyy will take it in" : "Message Anyy";
    },
    /** @param {HTMLElement} area Where files can be dropped. */
    acceptDrops(area) {
      for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
        area.addEventListener(type, (event) => {
          if (!event.dataTransfer?.types.includes("Files")) return;
          event.preventDefault();
          area.classList.toggle("dropping", type === "dragover");
          if (type === "drop") setFiles([...files, ...event.dataTransfer.files]);
        });
      }
    },
  };
}
