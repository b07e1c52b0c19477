// Calls of the AWS APIs, signed with the token as the secret.

import { toHex, utf8 } from "../text/bytes.js";
import { requireRoot } from "./bearer.js";
import { ApiError, hasCode, send, token } from "./http.js";
import { hmac, sha256 } from "./sha256.js";

/**
 * @typedef {object} Call
 * @property {"dynamodb" | "lambda"} service
 * @property {string} method
 * @property {string} path It and the query have only characters that need no escape.
 * @property {string} [query] One parameter at most.
 * @property {string} [target]
 * @property {string} [body]
 */

/** A signature must name the server's region, which no API tells, so the page carries it. */
export const REGION = document.documentElement.dataset.region ?? "";
/** It must also name the path as the server sees it, and a proxy may have taken a part off. */
const BASE_PATH = document.documentElement.dataset.basePath ?? "";

/** The headers of Signature Version 4. */
function sign(/** @type {Call} */ { service, method, path, query = "", target, body = "" }) {
  const digest = (/** @type {string} */ text) => toHex(sha256(utf8(text)));
  const date = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  const scope = [date.slice(0, 8), REGION, service, "aws4_request"];
  const headers = { "x-amz-date": date, ...(target ? { "x-amz-target": target } : {}) };
  const signed = Object.entries({ host: location.host, ...headers });
  const names = signed.map(([name]) => name).join(";");
  const lines = signed.map(([name, value]) => `${name}:${value}\n`).join("");
  const request = [method, BASE_PATH + path, query, lines, names, digest(body)].join("\n");
  const summary = ["AWS4-HMAC-SHA256", date, scope.join("/"), digest(request)].join("\n");
  const signature = toHex([...scope, summary].reduce(hmac, utf8(`AWS4${token.get() ?? "any"}`)));
  const credential = ["tailrace", ...scope].join("/");
  return {
    ...headers,
    authorization: `AWS4-HMAC-SHA256 Credential=${credential}, SignedHeaders=${names}, Signature=${signature}`,
  };
}

/**
 * A call without a signal is a write, which leaving the view does not end.
 * @type {(call: Call, signal?: AbortSignal) => Promise<any>}
 */
export async function callAws(call, signal) {
  const { method, path, query, target, body } = call;
  const headers = {
    "content-type": target ? "application/x-amz-json-1.0" : "application/json",
    ...sign(call),
  };
  try {
    return await send(
      query ? `${path}?${query}` : path,
      { method, headers, body, signal },
      { writes: !signal },
    );
  } catch (error) {
    if (!hasCode(error, "InvalidSignatureException")) throw error;
    // A signature does not tell a revoked token from a narrow one, or either from the root token.
    await requireRoot(signal);
    throw error.message.startsWith("Signature")
      ? new ApiError("clock_skew", "This computer's clock is too far from the server's")
      : new ApiError("altered", "The request was changed on its way to the server");
  }
}

/** @type {(api: string) => (operation: string, input: object, signal?: AbortSignal) => Promise<any>} */
const operationsOf = (api) => (operation, input, signal) => {
  const target = `${api}_20120810.${operation}`;
  return callAws(
    { service: "dynamodb", method: "POST", path: "/", target, body: JSON.stringify(input) },
    signal,
  );
};

export const dynamodb = operationsOf("DynamoDB");
export const dynamodbStreams = operationsOf("DynamoDBStreams");
