// Calls that carry the token as it is: those of S2, and the server's own routes.

import { ApiError, hasCode, ignoring, send, token } from "./http.js";

/**
 * @typedef {object} Options
 * @property {string} [method] POST if there is a body, and else GET.
 * @property {string} [basin]
 * @property {string} [key] For an encrypted stream.
 * @property {Record<string, unknown>} [query]
 * @property {object} [json]
 * @property {AbortSignal} [signal]
 * @property {(text: string) => any} [parse]
 */

/** Timestamps reach 2^64, where a double loses digits. Quotes inside JSON strings are escaped, so none match. */
const parseExactly = (/** @type {string} */ text) =>
  JSON.parse(text.replace(/([{,]\s*"timestamp":\s*)(\d+)/g, '$1"$2"'));

/** @type {(path: string, options: Options) => Promise<any>} */
function request(path, { json, method = json ? "POST" : "GET", basin, key, query = {}, signal, parse }) {
  const headers = new Headers({ "s2-format": "base64" });
  if (token.get()) headers.set("authorization", `Bearer ${token.get()}`);
  // A valid basin name is unchanged by the encoding, and the server gets to refuse any other.
  if (basin) headers.set("s2-basin", encodeURIComponent(basin));
  if (key) headers.set("s2-encryption-key", key);
  if (json) headers.set("content-type", "application/json");
  const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const init = { method, headers, body: json && JSON.stringify(json), signal };
  const options = {
    writes: method !== "GET",
    waitSecs: Number(query.wait ?? 0),
    parse: parse ?? parseExactly,
  };
  return send(`${path}?${search}`, init, options);
}

/**
 * For a route that takes any token.
 * @type {(path: string, options: Options) => Promise<any>}
 */
export const call = (path, options) =>
  request(path, options).catch((error) => {
    if (hasCode(error, "authn")) dispatchEvent(new Event("token-needed"));
    throw error;
  });

/** Throws unless the server knows the token. One that may not list is still a token. */
export const checkToken = () =>
  call("/v1/basins", { query: { limit: 1 } }).catch(ignoring("permission_denied"));

/**
 * For a route that takes only the root token. It refuses a narrower token just as it does a revoked one.
 * @type {(path: string, options: Options) => Promise<any>}
 */
export const callAsRoot = (path, options) =>
  request(path, options).catch(async (error) => {
    if (!hasCode(error, "authn")) throw error;
    await checkToken();
    throw new ApiError("root_needed", "This needs the root token");
  });

/** Throws unless the caller has the root token's rights, as everyone has on a server without one. */
export const requireRoot = (/** @type {AbortSignal | undefined} */ signal) =>
  callAsRoot("/_tailrace/keys", { query: { limit: 1 }, signal });
