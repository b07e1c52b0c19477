// The shell commands that do what the console is showing. They name the token by a variable, never by value.

import { REGION } from "../api/dynamodb.js";
import { SERVER, token } from "../api/http.js";
import { CHANGES_BASIN } from "../api/s2.js";
import { utf8, toHex } from "./bytes.js";
import { isoTime } from "./time.js";

/** @import { Stream } from "../api/s2.js" */
/** @typedef {{ title: string, text: string }} Command */

const quote = (/** @type {string} */ word) =>
  /^[\w./:=,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

const continued = (/** @type {(string | false)[]} */ ...lines) => lines.filter(Boolean).join(" \\\n  ");

/** @type {(stream: Stream, flags: string, query: string, ...more: string[]) => string} */
const curl = (stream, flags, query, ...more) =>
  continued(
    `curl ${flags} ${quote(`${SERVER}/v1${stream.path}/records${query}`)}`,
    `-H ${quote(`s2-basin: ${stream.basin}`)}`,
    !!token.get() && '-H "authorization: Bearer $TAILRACE_TOKEN"',
    !!stream.key && '-H "s2-encryption-key: $ENCRYPTION_KEY"',
    ...more,
  );

const awsEnvironment = () =>
  `export AWS_ENDPOINT_URL=${quote(SERVER)} AWS_DEFAULT_REGION=${quote(REGION)}\n` +
  `export AWS_ACCESS_KEY_ID=tailrace AWS_SECRET_ACCESS_KEY=${token.get() ? '"$TAILRACE_ROOT_TOKEN"' : "any"}`;

/** Where the DynamoDB Streams API offers a stream, if it does. */
function asShard(/** @type {Stream} */ { basin, name, key }) {
  if (basin === CHANGES_BASIN) {
    const [table, shard = "0"] = name.split("/");
    return { table, shard: Number(shard) };
  }
  const escape = (/** @type {string} */ character) =>
    character === "/" ? "." : `_${toHex(utf8(character), "_").toUpperCase()}`;
  const table = `s2.${basin}.${name.replace(/[^A-Za-z0-9-]/gu, escape)}`;
  return key || table.length > 255 ? undefined : { table, shard: 0 };
}

/** @type {(source: { table: string, shard: number }, time: bigint) => string} */
function getRecords({ table, shard }, time) {
  // `AT_TIMESTAMP` takes neither zero nor the future.
  const from =
    time === 0n ? "TRIM_HORIZON" : time > Date.now() ? "LATEST" : `AT_TIMESTAMP --timestamp ${isoTime(time)}`;
  /** @type {(variable: string, query: string, ...lines: string[]) => string} */
  const capture = (variable, query, ...lines) =>
    `${variable}=$(aws dynamodbstreams ${continued(...lines, `--query ${quote(query)} --output text`)})`;
  return [
    awsEnvironment(),
    capture("arn", "Streams[0].StreamArn", `list-streams --table-name ${quote(table)}`),
    capture("shard", `StreamDescription.Shards[${shard}].ShardId`, 'describe-stream --stream-arn "$arn"'),
    capture(
      "iterator",
      "ShardIterator",
      'get-shard-iterator --stream-arn "$arn" --shard-id "$shard"',
      `--shard-iterator-type ${from}`,
    ),
    'aws dynamodbstreams get-records --shard-iterator "$iterator" --limit 100',
  ].join("\n");
}

/** @returns {Command} */
export function appendCommand(/** @type {Stream} */ stream) {
  const json = ["-H 'content-type: application/json'", `-d '{"records":[{"body":"hello"}]}'`];
  return { title: "Append with curl", text: curl(stream, "-s", "", ...json) };
}

/**
 * @param {Stream} stream
 * @param {{ seq?: number, time: bigint }} from The DynamoDB API is always given the time.
 * @returns {Command[]}
 */
export function readCommands(stream, from) {
  const start = from.seq === undefined ? `timestamp=${from.time}` : `seq_num=${from.seq}`;
  const shard = asShard(stream);
  return [
    { title: "Read with curl", text: curl(stream, "-s", `?${start}&count=100`) },
    {
      title: "Follow with curl",
      text: curl(stream, "-sN", `?${start}&clamp=true`, "-H 'accept: text/event-stream'"),
    },
    ...(shard ? [{ title: "Read with the AWS CLI", text: getRecords(shard, from.time) }] : []),
  ];
}

const WITH_STREAM = "--stream-specification StreamEnabled=true,StreamViewType=NEW_AND_OLD_IMAGES";

/** @returns {Command} */
export function createTableCommand() {
  const create = continued(
    "aws dynamodb create-table --table-name orders --billing-mode PAY_PER_REQUEST",
    "--attribute-definitions AttributeName=id,AttributeType=S",
    "--key-schema AttributeName=id,KeyType=HASH",
    WITH_STREAM,
  );
  const put = `aws dynamodb put-item --table-name orders --item '{"id":{"S":"first"}}'`;
  return { title: "Create a table with the AWS CLI", text: [awsEnvironment(), create, put].join("\n") };
}

/** @returns {Command} */
export function enableStreamCommand(/** @type {string} */ table) {
  const update = continued(`aws dynamodb update-table --table-name ${quote(table)}`, WITH_STREAM);
  return { title: "Turn it on with the AWS CLI", text: `${awsEnvironment()}\n${update}` };
}
