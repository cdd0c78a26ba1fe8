// Line icons on a grid of 24.

const ring = "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0";

const PATHS = {
  alert: "M12 4 2.8 19.5h18.4zM12 10v4.5M12 17v.1",
  approvals: "M12 3 4.5 6v5.5c0 4.5 3 7.8 7.5 9.5 4.5-1.7 7.5-5 7.5-9.5V6zM9 12l2.2 2.2L15.2 10",
  attach:
    "m19.5 11.5-7.4 7.4a4.8 4.8 0 0 1-6.8-6.8l7.6-7.6a3.2 3.2 0 0 1 4.5 4.5l-7.5 7.5a1.5 1.5 0 0 1-2.2-2.2l6.8-6.8",
  audit: "M7 3h10a2 2 0 0 1 2 2v16l-3.5-2-3.5 2-3.5-2L5 21V5a2 2 0 0 1 2-2M9 8h6M9 12h6",
  automations: `${ring}M12 7v5l3.2 2`,
  bell: "M6 16v-5a6 6 0 0 1 12 0v5l1.5 2h-15zM10 21h4",
  changes: "M7 3h7l5 5v11a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2M12 8v5M9.5 10.5h5M9.5 16.5h5",
  chat: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-6l-5 4v-4H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3",
  check: "m5 12.5 4.5 4.5L19 7.5",
  chevron: "m9.5 6 6 6-6 6",
  close: "M6 6l12 12M18 6 6 18",
  connections: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  edit: "M4 20l1-4.5L16 4.5a2.4 2.4 0 0 1 3.5 3.5l-11 11zM14 6.5l3.5 3.5",
  file: "M7 3h7l5 5v11a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2M14 3v5h5",
  leave: "M10 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h4M10 12h10M16 8l4 4-4 4",
  lock: "M7 11h10a2 2 0 0 1 2 2v5a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2v-5a2 2 0 0 1 2-2M8 11V8a4 4 0 0 1 8 0v3",
  memory: "M8 3h8a2 2 0 0 1 2 2v16l-6-4.5L6 21V5a2 2 0 0 1 2-2",
  menu: "M4 7h16M4 12h16M4 17h16",
  pause: "M9 5v14M15 5v14",
  play: "M7 4.5v15L19 12z",
  plus: "M12 5v14M5 12h14",
  question: `${ring}M9.5 9.5a2.5 2.5 0 1 1 3.8 2.1c-.8.5-1.3 1-1.3 1.9M12 16.5v.1`,
  retry: "M20 4v5h-5M19.5 9A8 8 0 1 0 20 13",
  search: "M17.5 10.5a7 7 0 1 1-14 0 7 7 0 0 1 14 0M15.5 15.5l5 5",
  send: "M12 19V5M6 11l6-6 6 6",
  sessions: "M5 9h14a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2M5.5 6h13M8 3h8",
  stop: "M8 7h8a1 1 0 0 1 1 1v8a1 1 0 0 1-1 1H8a1 1 0 0 1-1-1V8a1 1 0 0 1 1-1",
  tasks: "m3.5 7 2 2L9 5.5M3.5 17l2 2L9 15.5M13 7.5h8M13 17.5h8",
  theme: `${ring}M12 3v18M12 8l6.5-2M12 13l8.5-2.7M12 18l8.5-2.7`,
  tools: "M4 7h8M18 7h2M4 17h2M12 17h8M18 7a3 3 0 1 1-6 0 3 3 0 0 1 6 0M12 17a3 3 0 1 1-6 0 3 3 0 0 1 6 0",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  undo: "M8 4 4 8l4 4M4 8h10a6 6 0 0 1 0 12H9",
  usage: "M5 20v-7M12 20V4M19 20V9",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const picture = document.createElementNS(namespace, "svg");
  picture.setAttribute("viewBox", "0 0 24 24");
  picture.setAttribute("aria-hidden", "true");
  picture.setAttribute("class", `icon icon-${name}`);
  picture.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", PATHS[name]);
  return picture;
}
