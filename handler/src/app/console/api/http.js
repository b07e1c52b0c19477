// What every API call shares: the server's URL, the access token, and one type of error.

/** The server's URL, without a final slash. Behind a proxy it may have a path. */
export const SERVER = new URL("../..", import.meta.url).href.slice(0, -1);

const TOKEN_KEY = "tailrace.token";

/** The token lasts as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (/** @type {string} */ value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

export class ApiError extends Error {
  /**
   * @param {string} code An S2 error code, a DynamoDB error class, or `unreachable`.
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {unknown} error
 * @param {string[]} codes
 * @returns {error is ApiError}
 */
export function hasCode(error, ...codes) {
  return error instanceof ApiError && codes.includes(error.code);
}

/**
 * Calls the server that served this page. `parse` gets the text of a JSON reply.
 * @param {string} path
 * @param {RequestInit} init
 * @param {(text: string) => any} [parse]
 * @returns {Promise<{ status: number, body: any }>}
 */
export async function send(path, init, parse = JSON.parse) {
  let response, text;
  try {
    // Without `no-store`, browsers make a request wait for an earlier one to the same URL.
    response = await fetch(SERVER + path, { ...init, cache: "no-store" });
    text = await response.text();
  } catch {
    init.signal?.throwIfAborted();
    throw new ApiError("unreachable", "The server did not answer");
  }
  try {
    return { status: response.status, body: parse(text) };
  } catch {
    throw new ApiError("unreachable", `The server answered with HTTP ${response.status} and no JSON`);
  }
}
