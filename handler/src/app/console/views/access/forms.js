// The forms that issue a token or a key, and the one showing of its secret.

import { issueKey, issueToken } from "../../api/access.js";
import { div, h } from "../../dom.js";
import { showDialog, showForm } from "../../parts/dialog.js";
import { check, checkbox, field, input, select } from "../../parts/form.js";
import { commandBlock } from "../../parts/notice.js";
import { parseDuration } from "../../text/units.js";

/** S2's groups of operations, by what they act on. */
export const GROUPS = { stream: "Records", basin: "Streams", account: "Basins and tokens" };

const MATCHES = { all: "All", prefix: "Starting with", exact: "Exactly" };
const RIGHTS = { "": "No access", read: "Read", write: "Write", "read write": "Read and write" };

/**
 * The controls that pick a set of names.
 * @param {string} label
 * @param {Record<string, string>} matches
 * @returns {{ element: HTMLElement, value: () => import("../../api/access.js").Names | undefined }}
 */
function namePicker(label, matches = MATCHES) {
  const [match, name] = [select(matches), input({ required: true })];
  const nameField = field(`Name of ${label.toLowerCase()}`, name);
  const adapt = () => (name.disabled = nameField.hidden = match.value === "all" || match.value === "none");
  match.addEventListener("change", adapt);
  adapt();
  return {
    element: div("beside", field(label, match), nameField),
    value: () =>
      match.value === "none" ? undefined : name.disabled ? { prefix: "" } : { [match.value]: name.value },
  };
}

/** @type {(placeholder: string) => { element: HTMLElement, value: () => string | undefined }} */
function expiryPicker(placeholder) {
  const box = input({ placeholder });
  const value = () => {
    if (!box.value.trim()) return undefined;
    const ms = parseDuration(box.value);
    const date = new Date(Date.now() + (ms || NaN));
    if (!(date.getUTCFullYear() <= 9999))
      throw new Error("Write how long it lasts, like 12 hours or 30 days");
    return date.toISOString();
  };
  return { element: field("Expires after", box, "Such as 12 hours or 30 days."), value };
}

/** @type {(title: string, secrets: Record<string, string>) => void} */
function showSecret(title, secrets) {
  const blocks = Object.entries(secrets).map(([title, text]) => commandBlock({ title, text }));
  showDialog(title, h("p", {}, "Copy the secret now. It is shown only this once."), ...blocks);
}

export function showNewToken(/** @type {() => unknown} */ issued) {
  const id = input({ required: true });
  const [basins, streams] = [namePicker("Basins"), namePicker("Streams")];
  const tokens = namePicker("Tokens", { none: "None", ...MATCHES });
  const rights = Object.entries(GROUPS).map(([group, label]) => ({
    group,
    label,
    box: select(RIGHTS, group === "stream" ? "read" : ""),
  }));
  const [isPrefixed, expiry] = [checkbox(), expiryPicker("When your own token does")];
  const issue = async () => {
    const groups = rights.map(({ group, box }) => [
      group,
      { read: box.value.includes("read"), write: box.value.includes("write") },
    ]);
    const secret = await issueToken({
      id: id.value,
      scope: {
        basins: basins.value(),
        streams: streams.value(),
        access_tokens: tokens.value(),
        op_groups: Object.fromEntries(groups),
      },
      auto_prefix_streams: isPrefixed.checked,
      expires_at: expiry.value(),
    });
    dialog.close();
    showSecret(`The token “${id.value}”`, { "Access token": secret });
    issued();
  };
  const dialog = showForm(
    "Issue a token",
    "Issue",
    issue,
    field("Id", id, "Your name for it, such as tenant-42."),
    div("beside", ...rights.map(({ label, box }) => field(`On ${label.toLowerCase()}`, box))),
    basins.element,
    streams.element,
    check("Put the streams' prefix in front of each name that it gives", isPrefixed),
    tokens.element,
    expiry.element,
  );
}

export function showNewKey(/** @type {() => unknown} */ issued) {
  const [id, tables, expiry] = [input({ required: true }), namePicker("Tables"), expiryPicker("Never")];
  const access = select({
    read: "read: items, descriptions and streams",
    write: "write: also change items",
    admin: "admin: also manage tables and mappings",
  });
  const issue = async () => {
    const key = await issueKey({
      id: id.value,
      tables: tables.value() ?? {},
      access: access.value,
      expires_at: expiry.value(),
    });
    dialog.close();
    showSecret(`The key “${id.value}”`, {
      AWS_ACCESS_KEY_ID: key.access_key_id,
      AWS_SECRET_ACCESS_KEY: key.secret_access_key,
    });
    issued();
  };
  const dialog = showForm(
    "Issue a key",
    "Issue",
    issue,
    field("Id", id, "Your name for it, such as reports."),
    field("May", access),
    tables.element,
    expiry.element,
  );
}
