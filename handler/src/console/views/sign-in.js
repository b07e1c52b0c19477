// Asks for an access token, once the server has wanted one.

import { token } from "../api/http.js";
import { h } from "../dom.js";
import { reload } from "../route.js";
import { field, form, input } from "./dialog.js";
import { notice } from "./notice.js";

export function signInView() {
  const wasRefused = token.get() !== null;
  token.forget();
  const secret = input({ type: "password", required: true });
  const signIn = async () => {
    if (!/^[!-~]+$/.test(secret.value.trim())) throw new Error("A token is ASCII without spaces");
    token.set(secret.value.trim());
    reload();
  };
  return notice(
    "This server needs a token",
    "Use the root token (the setting root_token), or an access token that was issued with it.",
    wasRefused && h("p", { class: "error", role: "alert" }, "That token is wrong, expired or revoked."),
    form("Sign in", signIn, field("Token", secret, "It is kept in this tab only, until the tab closes.")),
  );
}
