// Signs in, keeps the connection to the gateway open, and shows pages while it is.

import { key, onKeyChange, refusal, signIn } from "./lib/auth.js";
import { fill } from "./lib/dom.js";
import { after, listen, publish } from "./lib/events.js";
import { reason, refreshTimes } from "./lib/format.js";
import { followLinks, show } from "./lib/router.js";
import { call, connect, disconnect } from "./lib/rpc.js";
import { applyTheme, frame, refreshStatus, showOffline } from "./parts/frame.js";
import { showNotice } from "./parts/notices.js";
import { showSignIn } from "./parts/sign-in.js";

const LONGEST_PAUSE_MS = 5000;

/** Uses the code in a link from `anyy dashboard`, and returns why that failed if it did. */
async function redeemLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return null;
  history.replaceState(null, "", location.pathname);
  return signIn(code).then(() => null, reason);
}

/** Asks for every event. If they stop, the page has missed some, and connecting again reloads it. */
function watch() {
  // `events.watch` would repeat each notice, and only this method marks one as delivered.
  call("notifications.watch", {}, publish).catch(() => {});
  call("events.watch", {}, (event) => event.type !== "notification" && publish(event)).then(disconnect, disconnect);
}

/** @param {string} browserKey */
async function stayConnected(browserKey) {
  for (let pause = 250; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    await connect(browserKey, () => {
      pause = 250;
      watch();
      refreshStatus();
      show();
    });
    const why = await refusal();
    if (why) return why;
    showOffline();
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

applyTheme();
onKeyChange(() => location.reload());
addEventListener("hashchange", () => location.reload());
const linkProblem = await redeemLink();
const browserKey = key();
if (browserKey) {
  fill(document.body, frame());
  followLinks();
  setInterval(refreshTimes, 60_000);
  after(["approval_requested", "approval_decided", "turn_end"], refreshStatus);
  listen(showNotice);
  const why = await stayConnected(browserKey);
  showSignIn(linkProblem ?? why);
} else {
  showSignIn(linkProblem);
}
