// What every API call shares: the server's URL, the access token, a time limit, and one type of error.

/** The server's URL, without a final slash. Behind a proxy it may have a path. */
export const SERVER = new URL("../..", import.meta.url).href.slice(0, -1);

const TOKEN_KEY = "tailrace.token";
/** How long the server may be silent. A long answer may take longer, so long as it keeps coming. */
const SILENCE_SECS = 15;
/** Waiting may mend these. */
const PASSING = [
  ...["unreachable", "unavailable", "server_draining", "rate_limited", "request_timeout"],
  ...["InternalServerError", "ServiceException", "ServiceUnavailable", "ExpiredIteratorException"],
  ...["ThrottlingException", "LimitExceededException", "TooManyRequestsException"],
];

/** The token lasts as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (/** @type {string} */ value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

export class ApiError extends Error {
  /**
   * @param {string} code An S2 error code, an AWS error class, or one of the console's, such as `unreachable`.
   * @param {string} message
   * @param {boolean} [isInDoubt] Whether a write may have been done all the same.
   */
  constructor(code, message, isInDoubt = false) {
    super(message);
    this.code = code;
    this.isInDoubt = isInDoubt;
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

export const isPassing = (/** @type {unknown} */ error) => hasCode(error, ...PASSING);

/** For `catch`: gives nothing for these codes, and throws any other error on. */
export function ignoring(/** @type {string[]} */ ...codes) {
  return (/** @type {unknown} */ error) => {
    if (!hasCode(error, ...codes)) throw error;
    return undefined;
  };
}

/**
 * @param {string} path
 * @param {RequestInit} init
 * @param {number} waitSecs
 */
async function exchange(path, init, waitSecs) {
  const silence = new AbortController();
  const signal = AbortSignal.any(init.signal ? [silence.signal, init.signal] : [silence.signal]);
  let timer = setTimeout(() => silence.abort(), (SILENCE_SECS + waitSecs) * 1000);
  try {
    // Without `no-store`, browsers make a request wait for an earlier one to the same URL.
    const response = await fetch(SERVER + path, { ...init, signal, cache: "no-store" });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let text = "";
    for (let chunk; (chunk = await reader?.read()) && !chunk.done; text += chunk.value) {
      clearTimeout(timer);
      timer = setTimeout(() => silence.abort(), SILENCE_SECS * 1000);
    }
    return { response, text };
  } catch {
    init.signal?.throwIfAborted();
    return `The server did not answer${silence.signal.aborted ? ` within ${SILENCE_SECS} seconds` : ""}`;
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Calls the server that served this page, and throws what it refuses. `parse` gets the text of a success.
 * @param {string} path
 * @param {RequestInit} init
 * @param {{ writes?: boolean, waitSecs?: number, parse?: (text: string) => any }} [options]
 * @returns {Promise<any>}
 */
export async function send(path, init, { writes = false, waitSecs = 0, parse = JSON.parse } = {}) {
  const outcome = await exchange(path, init, waitSecs);
  if (typeof outcome === "string") throw new ApiError("unreachable", outcome, writes);
  const { response, text } = outcome;
  let refusal;
  try {
    // 416 is how a read says that it started at the tail.
    if (response.ok || response.status === 416) return parse(text || "{}");
    refusal = JSON.parse(text);
  } catch {
    throw new ApiError("unreachable", `The server answered with HTTP ${response.status} and no JSON`, writes);
  }
  const { __type, message, Message } = refusal;
  // An append whose condition fails has no code, but one member that is named for the condition.
  const code =
    refusal.code ??
    __type?.split("#").pop() ??
    response.headers.get("x-amzn-errortype") ??
    Object.keys(refusal)[0];
  const isInDoubt =
    writes && (response.status === 408 || (response.status >= 500 && response.status !== 501));
  throw new ApiError(code, message ?? Message ?? text, isInDoubt);
}
