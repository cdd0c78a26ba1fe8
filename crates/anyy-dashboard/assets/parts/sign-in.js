// The form for a browser that came without a link from `anyy dashboard`.

import { signIn } from "../lib/auth.js";
import { div, fill, h } from "../lib/dom.js";
import { field, form, submitButton } from "../lib/forms.js";
import { callout, prose } from "../lib/ui.js";
import { logo } from "./frame.js";

/**
 * Replaces the whole page.
 * @param {string | null} problem Why the last key or link did not work.
 */
export function showSignIn(problem) {
  const secret = h("input", { name: "secret", type: "password", autocomplete: "current-password", required: true });
  const hint = prose("The token is in `gateway.token`, in your profile.");
  const card = div(
    "card sign-in",
    logo(),
    h("h1", {}, "Sign in"),
    h("p", { class: "muted" }, prose("Run `anyy dashboard` in a terminal to open this page signed in.")),
    problem && callout("warn", prose(problem)),
    form(field("Or enter a code or token", secret, hint), submitButton("Sign in"), async (values) => {
      await signIn(values.secret);
      location.reload();
    }),
  );
  document.title = "Sign in · Anyy";
  fill(document.body, h("main", { class: "centred" }, card));
  secret.focus();
}
