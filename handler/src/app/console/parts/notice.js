// Empty states and errors, each with what to do next.

import { ApiError, hasCode, isPassing } from "../api/http.js";
import { GONE } from "../api/s2.js";
import { button, copyButton, div, h } from "../dom.js";
import { go } from "../route.js";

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

/** A line for an error, which takes no room while it is empty. */
export const alertLine = (text = "") => h("p", { class: "error", role: "alert" }, text);

/** @type {Record<string, string | undefined>} */
const ADVICE = {
  unreachable: "Check that Tailrace is running.",
  permission_denied: "To do this, sign out and use a token with a wider scope.",
  root_needed:
    "You are signed in with an access token, which is only for basins and streams. Sign out, and use the root token.",
  clock_skew: "Set the clocks, then try again.",
  altered: "A proxy must pass on the Host header, and the setting base_path must name any path that it adds.",
  basin_not_found: "Check the name, or create it from the list of basins.",
  basin_deletion_pending: "The name is free again once it has gone.",
  stream_not_found: "It may have been deleted. Pick another from the list.",
  stream_deletion_pending: "The name is free again once it has gone.",
  resource_already_exists: "Choose another name.",
  append_unsettled:
    "The record may have been written. Append it again unchanged, and it is written only once.",
  ResourceNotFoundException: "Check the name, or pick another from the list.",
};
const IN_DOUBT =
  "This may have been done all the same, and trying again could do it twice. Look before you do.";

/** What went wrong, and what to do about it. */
export function explain(/** @type {unknown} */ error) {
  // The server may say where in the request's JSON it stumbled, but the user has never seen that.
  const message = (error instanceof Error ? error.message : String(error)).replace(
    / at line \d+ column \d+/,
    "",
  );
  const advice = error instanceof ApiError && (error.isInDoubt ? IN_DOUBT : ADVICE[error.code]);
  return [message.charAt(0).toUpperCase() + message.slice(1).replace(/\.$/, ""), advice || ""];
}

export const explainInLine = (/** @type {unknown} */ error) => explain(error).join(". ").trim();

/** Whether an error can become untrue while the user looks at it. */
export const isWorthRetrying = (/** @type {unknown} */ error) =>
  isPassing(error) || hasCode(error, ...GONE, "ResourceNotFoundException");

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function problem(error, retry = go) {
  const [what, advice] = explain(error);
  const element = notice(what, advice, button("Try again", retry));
  element.role = "alert";
  return element;
}
