// The lists of access tokens and access keys, and revoking one.

import { ROOT_ID, listKeys, listTokens, revokeKey, revokeToken } from "../../api/access.js";
import { requireRoot } from "../../api/bearer.js";
import { token } from "../../api/http.js";
import { button, div, h } from "../../dom.js";
import { askFirst } from "../../parts/dialog.js";
import { field, inlineForm, input } from "../../parts/form.js";
import { grid } from "../../parts/grid.js";
import { heading } from "../../parts/heading.js";
import { live } from "../../parts/live.js";
import { commandBlock, notice } from "../../parts/notice.js";
import { go, href } from "../../route.js";
import { formatDate } from "../../text/time.js";
import { quote } from "../../text/unseen.js";
import { GROUPS, showNewKey, showNewToken } from "./forms.js";

/** @import { Credential, Key, Names, Query, Scope, Token } from "../../api/access.js" */
/** @import { Route } from "../../route.js" */
/**
 * @template {Credential} Entry
 * @typedef {object} Kind
 * @property {string} noun
 * @property {string} purpose
 * @property {(query: Query, signal: AbortSignal) => Promise<{ entries: Entry[], more: boolean }>} list
 * @property {(issued: () => unknown) => void} issue
 * @property {(id: string) => Promise<unknown>} revoke
 * @property {string} aftermath What revoking does not undo.
 * @property {Record<string, (entry: Entry) => string>} columns
 */

const PAGE_ENTRIES = 100;

/** @type {(names?: Names | null) => string} */
function inWords(names) {
  if (typeof names?.prefix === "string") return names.prefix ? `starting with ${quote(names.prefix)}` : "all";
  return names?.exact ? quote(names.exact) : "none";
}

function permissions(/** @type {Scope} */ { op_groups, ops }) {
  const groups = Object.entries(GROUPS).flatMap(([group, label]) => {
    const { read, write } = op_groups?.[group] ?? {};
    return read || write
      ? `${label.toLowerCase()}: ${[read && "read", write && "write"].filter(Boolean).join(" and ")}`
      : [];
  });
  return [...groups, ...(ops ?? [])].join("; ");
}

/** @type {Kind<Token>} */
const TOKENS = {
  noun: "token",
  purpose: "An access token lets a program use some basins and streams through the S2 API.",
  list: listTokens,
  issue: showNewToken,
  revoke: revokeToken,
  aftermath: "Tokens that it issued stay valid.",
  columns: {
    May: ({ id, scope }) => (id === ROOT_ID ? "everything" : permissions(scope)),
    Basins: ({ scope }) => inWords(scope.basins),
    Streams: ({ scope, auto_prefix_streams }) =>
      inWords(scope.streams) + (auto_prefix_streams ? ", added to each name" : ""),
    Tokens: ({ scope }) => inWords(scope.access_tokens),
  },
};

/** @type {Kind<Key>} */
const KEYS = {
  noun: "key",
  purpose: "An access key lets a program use some tables through the DynamoDB, Streams and Lambda APIs.",
  list: listKeys,
  issue: showNewKey,
  revoke: revokeKey,
  aftermath: "Mappings that it made go on.",
  columns: {
    "Access key id": ({ access_key_id = "" }) => access_key_id,
    May: ({ access }) => access,
    Tables: ({ tables }) => inWords(tables),
  },
};

function expiry(/** @type {Credential} */ { expires_at }) {
  if (!expires_at) return "never";
  return `${formatDate(expires_at)}${Date.parse(expires_at) <= Date.now() ? " (expired)" : ""}`;
}

/** @type {<Entry extends Credential>(kind: Kind<Entry>, route: Route, signal: AbortSignal) => Promise<HTMLElement>} */
async function listView({ noun, purpose, list, issue, revoke, aftermath, columns }, route, signal) {
  const { tab, prefix = "", after = "" } = route;
  const askToRevoke = (/** @type {string} */ id) => {
    const loss = `Programs that use it are refused at once, and it cannot be brought back. ${aftermath}`;
    askFirst(`Revoke the ${noun} “${id}”?`, "Revoke", () => revoke(id).then(pane.refresh), loss);
  };
  /** @type {ReturnType<typeof live>} */
  const pane = live(
    signal,
    () => list({ prefix, start_after: after, limit: PAGE_ENTRIES }, signal),
    ({ entries, more }) => {
      const isRoot = (/** @type {Credential} */ { id }) => noun === "token" && id === ROOT_ID;
      const rows = entries.map((entry) => [
        entry.id,
        ...Object.values(columns).map((text) => text(entry)),
        expiry(entry),
        !isRoot(entry) && button("Revoke", () => askToRevoke(entry.id), { look: "danger", of: entry.id }),
      ]);
      const titles = ["Id", ...Object.keys(columns), "Expires (UTC)", ""].map((title) => ({ title }));
      /** @type {(label: string, after?: string) => HTMLElement} */
      const link = (label, after) => h("a", { class: "link", href: href({ ...route, after }) }, label);
      const empty =
        prefix || after
          ? notice(`No ${noun}s match`, "Try fewer letters.")
          : notice(
              `No ${noun}s have been issued`,
              `Give each program its own with “Issue a ${noun}”, and keep the root token to yourself.`,
            );
      return [
        rows.length > 0 && grid(`${noun}s`, titles, rows),
        (prefix ? entries.length === 0 : entries.every(isRoot)) && empty,
        h(
          "footer",
          { class: "pager" },
          after && link("First page"),
          more && link("Next page", entries.at(-1)?.id),
        ),
      ];
    },
  );
  await pane.loaded;
  const box = input({ type: "search", value: prefix, "aria-keyshortcuts": "/" });
  return div(
    "view narrow",
    heading({
      name: "Access",
      about: h("p", { class: "muted" }, purpose),
      actions: [button(`Issue a ${noun}`, () => issue(pane.refresh), { key: "n", look: "primary" })],
      tabs: { Tokens: { section: "access" }, Keys: { section: "access", tab: "keys" } },
    }),
    inlineForm("Find", () => go({ section: "access", tab, prefix: box.value }), field("Id starts with", box)),
    div("body", pane.element),
  );
}

/** @type {(route: Route, signal: AbortSignal) => Promise<HTMLElement>} */
export async function accessView(route, signal) {
  if (token.get())
    return route.tab === "keys" ? listView(KEYS, route, signal) : listView(TOKENS, route, signal);
  await requireRoot(signal);
  const text =
    'export TAILRACE_ROOT_TOKEN=$(openssl rand -hex 32)\necho "$TAILRACE_ROOT_TOKEN"\ntailrace serve';
  return notice(
    "This server has no root token",
    "It asks nobody for credentials, so there are none to issue. Start it with the setting root_token, and sign in with that.",
    commandBlock({ title: "Start with a root token", text }),
  );
}
