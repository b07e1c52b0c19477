// Access tokens, which are for the S2 API, and access keys, which are for the AWS APIs.

import { call, callAsRoot } from "./bearer.js";

/**
 * @typedef {{ exact?: string, prefix?: string }} Names One or the other.
 * @typedef {object} Scope
 * @property {Names | null} [basins]
 * @property {Names | null} [streams]
 * @property {Names | null} [access_tokens]
 * @property {Record<string, { read?: boolean, write?: boolean } | null> | null} [op_groups]
 * @property {string[] | null} [ops]
 * @typedef {{ id: string, expires_at?: string | null }} Credential
 * @typedef {Credential & { scope: Scope, auto_prefix_streams: boolean }} Token
 * @typedef {Credential & { tables: Names, access: string, access_key_id?: string }} Key
 * @typedef {{ prefix: string, start_after: string, limit: number }} Query
 */

/** The id under which the root token is listed. */
export const ROOT_ID = "root";

/** @type {(query: Query, signal: AbortSignal) => Promise<{ entries: Token[], more: boolean }>} */
export async function listTokens(query, signal) {
  const page = await call("/v1/access-tokens", { query, signal });
  return { entries: page.access_tokens, more: page.has_more };
}

/** @type {(token: Token) => Promise<string>} */
export const issueToken = async (json) => (await call("/v1/access-tokens", { json })).access_token;

export const revokeToken = (/** @type {string} */ id) =>
  call(`/v1/access-tokens/${encodeURIComponent(id)}`, { method: "DELETE" });

/** @type {(query: Query, signal: AbortSignal) => Promise<{ entries: Key[], more: boolean }>} */
export async function listKeys(query, signal) {
  const page = await callAsRoot("/_tailrace/keys", { query, signal });
  return { entries: page.keys, more: page.has_more };
}

/** @type {(key: Key) => Promise<{ access_key_id: string, secret_access_key: string }>} */
export const issueKey = (json) => callAsRoot("/_tailrace/keys", { json });

export const revokeKey = (/** @type {string} */ id) =>
  callAsRoot(`/_tailrace/keys/${encodeURIComponent(id)}`, { method: "DELETE" });
