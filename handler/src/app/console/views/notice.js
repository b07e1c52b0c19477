// Empty states and errors, each with what to do next.

import { ApiError } from "../api/http.js";
import { button, copyButton, div, h } from "../dom.js";
import { reload } from "../route.js";

/** @import { Child } from "../dom.js" */

/** @type {(title: string, text: string, ...more: Child[]) => HTMLElement} */
export const notice = (title, text, ...more) => div("notice", h("h2", {}, title), h("p", {}, text), ...more);

/** @param {import("../text/commands.js").Command} command */
export const commandBlock = ({ title, text }) =>
  h(
    "section",
    { class: "command", "aria-label": title },
    h("header", {}, h("h3", {}, title), copyButton(text)),
    h("pre", {}, text),
  );

/** @type {Record<string, string | undefined>} */
const ADVICE = {
  unreachable: "Check that Tailrace is running.",
  permission_denied: "To do this, sign out and use a token with a wider scope.",
  basin_not_found: "Check the name, or create it from the list of basins.",
  basin_deletion_pending: "The name is free again once it has gone.",
  stream_not_found: "It may have been deleted. Pick another from the list.",
  stream_deletion_pending: "The name is free again once it has gone.",
  resource_already_exists: "Choose another name.",
  ResourceNotFoundException: "Check the name, or pick a table from the list.",
};

/** What went wrong, and what to do about it. */
export function explain(/** @type {unknown} */ error) {
  const message = error instanceof Error ? error.message : String(error);
  const code = error instanceof ApiError ? error.code : "";
  if (code === "InvalidSignatureException") {
    return message.startsWith("Signature")
      ? ["This computer's clock is too far from the server's", "Set the clocks, then try again."]
      : [
          "Tables need the root token",
          "With another token, look for their changes in the basin dynamodb-streams.",
        ];
  }
  return [message.charAt(0).toUpperCase() + message.slice(1).replace(/\.$/, ""), ADVICE[code] ?? ""];
}

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function problem(error, retry = reload) {
  const [what, advice] = explain(error);
  const element = notice(what, advice, button("Try again", retry));
  element.role = "alert";
  return element;
}
