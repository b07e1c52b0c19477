// Asks for an access token or an encryption key, once the server has wanted one.

import { hasCode, token } from "../api/http.js";
import { list } from "../api/s2.js";
import { h } from "../dom.js";
import { reload } from "../route.js";
import { field, form, input } from "./dialog.js";
import { notice } from "./notice.js";

const refusal = (/** @type {string} */ text) => h("p", { class: "error", role: "alert" }, text);

/** Anything else could not be sent in a header. */
const secretInput = () =>
  input({ type: "password", required: true, pattern: "\\s*[!-~]+\\s*", title: "ASCII without spaces" });

export function tokenPrompt() {
  const hadToken = token.get() !== null;
  token.forget();
  const secret = secretInput();
  const signIn = async () => {
    token.set(secret.value.trim());
    try {
      await list(undefined, { prefix: "", start_after: "", limit: 1 });
    } catch (error) {
      // A token that may not list is still a token.
      if (!hasCode(error, "permission_denied")) {
        token.forget();
        throw hasCode(error, "authn") ? new Error("That token is wrong, expired or revoked") : error;
      }
    }
    reload();
  };
  return notice(
    "This server needs a token",
    "Use the root token (the setting root_token), or an access token that was issued with it.",
    hadToken && refusal("The token that you signed in with no longer works."),
    form("Sign in", signIn, field("Token", secret, "It is kept in this tab only, until the tab closes.")),
  );
}

/**
 * Gives a prompt if the error is for want of the stream's key.
 * @param {import("../api/s2.js").Stream} stream
 * @param {unknown} error
 * @param {() => void} retry
 */
export function keyPrompt(stream, error, retry) {
  if (!hasCode(error, "bad_header", "decryption_failed") || !/(en|de)cryption/.test(error.message)) return;
  const key = secretInput();
  const unlock = async () => {
    stream.key = key.value.trim();
    retry();
  };
  return notice(
    "This stream is encrypted",
    "Its records can only be read with the key that they were appended with.",
    stream.key && refusal(`That key did not work: ${error.message}.`),
    form(
      "Unlock",
      unlock,
      field("Encryption key", key, "32 bytes in base64. It is forgotten when you leave."),
    ),
  );
}
