// The calls of the DynamoDB API that the console makes, signed with the token as the secret.

import { toHex, utf8 } from "../text/bytes.js";
import { ApiError, send, token } from "./http.js";
import { hmac, sha256 } from "./sha256.js";

/** @import { Listing } from "./s2.js" */
/**
 * @typedef {object} Table
 * @property {{ AttributeName: string, KeyType: string }[]} KeySchema
 * @property {{ AttributeName: string, AttributeType: string }[]} AttributeDefinitions
 * @property {{ StreamEnabled: boolean, StreamViewType: string }} [StreamSpecification]
 * @property {string} [LatestStreamArn]
 */

/** A signature must name the server's region, which no API tells, so the page carries it. */
export const REGION = document.documentElement.dataset.region ?? "";
/** It must also name the path as the server sees it, and a proxy may have taken a part off. */
const PATH = `${document.documentElement.dataset.basePath}/`;

/**
 * The headers of Signature Version 4 for `POST /`.
 * @param {string} target
 * @param {string} body
 */
function sign(target, body) {
  const digest = (/** @type {string} */ text) => toHex(sha256(utf8(text)));
  const date = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  const scope = [date.slice(0, 8), REGION, "dynamodb", "aws4_request"];
  const names = "host;x-amz-date;x-amz-target";
  const headers = `host:${location.host}\nx-amz-date:${date}\nx-amz-target:${target}\n`;
  const request = ["POST", PATH, "", headers, names, digest(body)].join("\n");
  const summary = ["AWS4-HMAC-SHA256", date, scope.join("/"), digest(request)].join("\n");
  const signature = toHex([...scope, summary].reduce(hmac, utf8(`AWS4${token.get() ?? "any"}`)));
  const credential = ["tailrace", ...scope].join("/");
  return {
    authorization: `AWS4-HMAC-SHA256 Credential=${credential}, SignedHeaders=${names}, Signature=${signature}`,
    "x-amz-date": date,
    "x-amz-target": target,
  };
}

/** @type {(target: string, input: object, signal: AbortSignal) => Promise<any>} */
async function call(target, input, signal) {
  const text = JSON.stringify(input);
  const headers = { "content-type": "application/x-amz-json-1.0", ...sign(target, text) };
  const { status, body } = await send("/", { method: "POST", headers, body: text, signal });
  if (status === 200) return body;
  const code = body.__type?.split("#").pop() ?? body.code;
  if (code === "InvalidSignatureException" && !token.get()) dispatchEvent(new Event("token-needed"));
  throw new ApiError(code, body.message ?? code);
}

/**
 * ListTables takes no prefix, so this starts just before the prefix and stops once it is past it.
 * @param {{ prefix: string, start_after: string, limit: number }} query
 * @param {AbortSignal} signal
 * @returns {Promise<Listing>}
 */
export async function listTables({ prefix, start_after, limit }, signal) {
  /** @type {string[]} */
  const names = [];
  let after = start_after || prefix.slice(0, -1).match(/^[\w.-]{3,255}$/)?.[0];
  do {
    /** @type {{ TableNames: string[], LastEvaluatedTableName?: string }} */
    const page = await call("DynamoDB_20120810.ListTables", { ExclusiveStartTableName: after }, signal);
    names.push(...page.TableNames.filter((name) => name.startsWith(prefix)));
    after = page.LastEvaluatedTableName;
  } while (after && names.length <= limit && (after < prefix || after.startsWith(prefix)));
  return { names: names.slice(0, limit), more: names.length > limit };
}

/** @type {(name: string, signal: AbortSignal) => Promise<Table>} */
export const describeTable = async (name, signal) =>
  (await call("DynamoDB_20120810.DescribeTable", { TableName: name }, signal)).Table;

/** @type {(arn: string, signal: AbortSignal) => Promise<number>} */
export const countShards = async (arn, signal) =>
  (await call("DynamoDBStreams_20120810.DescribeStream", { StreamArn: arn }, signal)).StreamDescription.Shards
    .length;
