// The health of MCP servers and chat channels, and what was sent to the owner.

import { div, h, span } from "../lib/dom.js";
import { after } from "../lib/events.js";
import { counted, dateTime, when } from "../lib/format.js";
import { pagedList } from "../lib/list.js";
import { call } from "../lib/rpc.js";
import {
  badge,
  button,
  callout,
  caption,
  empty,
  expander,
  facts,
  prose,
  section,
  sessionLink,
  sheet,
  toast,
} from "../lib/ui.js";

/** A server or a channel can go down without an event. */
const POLL_MS = 10_000;

/** @param {Visit} visit */
export async function render({ signal }) {
  const servers = pagedList({
    load: async () => ({ items: (await call("mcp.status")).servers, next: null }),
    row: serverRow,
    empty: () => empty("connections", "No MCP servers", "Give Anyy more tools with `anyy mcp add`."),
  });
  const channels = pagedList({
    load: async () => ({ items: await call("channels.list"), next: null }),
    row: channelRow,
    empty: () =>
      empty("chat", "No channels", "Talk to Anyy from Telegram, Slack, Discord or Feishu: see `anyy channels`."),
  });
  const notices = pagedList({
    load: async () => ({ items: await call("notifications.list", { limit: 20 }), next: null }),
    row: noticeRow,
    empty: () =>
      empty("bell", "Nothing sent yet", "Reminders and other notices are listed here, with whether they arrived."),
  });
  const refresh = () => Promise.all([servers, channels, notices].map((list) => list.refresh()));
  const poll = setInterval(() => document.hidden || refresh(), POLL_MS);
  signal.addEventListener("abort", () => clearInterval(poll));
  after(["notification"], notices.refresh, signal);
  await refresh();

  const actions = button("Check servers now", () => call("mcp.status", { connect: true }).then(refresh), {
    icon: "retry",
  });
  return sheet(
    { title: "Connections", lead: "What Anyy is connected to, and whether it works.", actions },
    section("MCP servers", servers.element),
    section("Channels", channels.element),
    section("Latest notices", notices.element),
  );
}

/** @param {McpHealth} server */
function serverRow(server) {
  const { id, state, reason, changed, missing } = server;
  const trouble = reason ?? (changed.length + missing.length > 0 && "its tools have changed");
  const summary = caption(
    id,
    server.product,
    server.transport,
    counted(server.included.length, "tool"),
    trouble && span("warn-text", prose(trouble)),
  );
  return expander(`mcp-${id}`, [summary, badge(state)], () => [
    state === "needs_login" && callout("warn", prose(`Sign in with \`anyy mcp login ${id}\`.`)),
    changed.length > 0 &&
      callout(
        "warn",
        `Changed since you included them, so they now ask: ${changed.join(", ")}. `,
        prose(`Review them with \`anyy mcp configure ${id}\`.`),
      ),
    missing.length > 0 && callout("warn", `Included, but no longer offered: ${missing.join(", ")}`),
    facts([
      ["Toolset", [h("code", {}, server.toolset), server.default ? ", in new sessions" : ", not in new sessions"]],
      ["Tools", server.included.join(", ")],
      ["Starts", state === "idle" && "When a turn selects its toolset"],
      ["Process", server.pid],
    ]),
    server.log.length > 0 && h("pre", { class: "output", tabindex: 0 }, server.log.join("\n")),
  ]);
}

/** @param {ChannelHealth} channel */
function channelRow(channel) {
  const { name, queued, failed } = channel;
  const names = (/** @type {{name: string, id: string, role?: string}[]} */ people) =>
    people.map((person) => `${person.name || person.id}${person.role ? ` (${person.role})` : ""}`).join(", ");
  const test = async () => toast(`Connected as ${(await call("channels.test", { name })).bot}.`);
  const heard = channel.last_heard_at && ["heard ", when(channel.last_heard_at)];
  const summary = caption(
    name,
    channel.platform,
    heard,
    queued > 0 && `${queued} queued`,
    failed > 0 && span("bad-text", `${failed} failed`),
  );
  return expander(`channel-${name}`, [summary, badge(channel.state)], () => [
    channel.last_error
      ? callout(channel.state === "connected" ? "plain" : "bad", "Last error: ", channel.last_error)
      : null,
    facts([
      ["Paired", names(channel.people) || "Nobody yet"],
      ["Turned away", names(channel.strangers)],
      ["Last received", channel.last_received_at && dateTime(channel.last_received_at)],
      ["Last sent", channel.last_sent_at && dateTime(channel.last_sent_at)],
      ["Listens at", channel.listening_at],
    ]),
    div("actions", button("Test the connection", test)),
  ]);
}

/** @param {Receipt} notice */
function noticeRow(notice) {
  const summary = caption(div("one-line", notice.text), `to ${notice.to}`, when(notice.created_at));
  return expander(notice.id, [summary, badge(notice.status)], () => [
    h("pre", { class: "text" }, notice.text),
    facts([
      ["Error", notice.error],
      ["Attempts", notice.attempts > 1 && notice.attempts],
      ["Session", sessionLink(notice.session_id)],
    ]),
  ]);
}
