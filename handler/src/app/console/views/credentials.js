// Asks for an access token or an encryption key, once the server has wanted one.

import { checkToken } from "../api/bearer.js";
import { hasCode, token } from "../api/http.js";
import { field, form, input } from "../parts/form.js";
import { alertLine, notice } from "../parts/notice.js";
import { go } from "../route.js";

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
      await checkToken();
    } catch (error) {
      token.forget();
      throw hasCode(error, "authn") ? new Error("That token is wrong, expired or revoked") : error;
    }
    go();
  };
  return notice(
    "This server needs a token",
    "Use the root token (the setting root_token), or an access token that was issued with it.",
    hadToken && alertLine("The token that you signed in with no longer works."),
    form("Sign in", signIn, field("Token", secret, "It is kept in this tab only, until the tab closes.")),
  );
}

/**
 * Gives a prompt if the error is for want of the stream's key.
 * @param {import("../api/s2.js").Stream} stream
 * @param {unknown} error
 */
export function keyPrompt(stream, error) {
  if (!hasCode(error, "bad_header", "decryption_failed") || !/(en|de)cryption/.test(error.message)) return;
  const key = secretInput();
  const unlock = () => {
    stream.key = key.value.trim();
    go();
  };
  return notice(
    "This stream is encrypted",
    "Its records can only be read with the key that they were appended with.",
    stream.key && alertLine(`That key did not work: ${error.message}.`),
    form(
      "Unlock",
      unlock,
      field("Encryption key", key, "32 bytes in base64. It is forgotten when you leave."),
    ),
  );
}
