// The shell commands that do what the console is showing. They name the token by a variable, never by value.

import { REGION } from "../api/aws.js";
import { SERVER, token } from "../api/http.js";
import { CHANGES_BASIN } from "../api/s2.js";
import { LOG_DIGITS, RECORD_DIGITS, logsOf, sequenceNumber } from "../api/shards.js";
import { toHex, utf8 } from "./bytes.js";
import { isoTime } from "./time.js";

/** @import { Stream } from "../api/s2.js" */
/** @import { Shard } from "../api/shards.js" */
/** @import { Start } from "../api/timeline.js" */
/** @typedef {{ title: string, text: string }} Command */

const quote = (/** @type {string} */ word) =>
  /^[\w./:=,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

const continued = (/** @type {(string | false)[]} */ ...lines) => lines.filter(Boolean).join(" \\\n  ");

/** @type {(stream: Stream, flags: string, query: string, ...more: string[]) => string} */
const curl = (stream, flags, query, ...more) =>
  continued(
    `curl ${flags} ${quote(`${SERVER}${stream.path}/records${query}`)}`,
    `-H ${quote(`s2-basin: ${stream.basin}`)}`,
    !!token.get() && '-H "authorization: Bearer $TAILRACE_TOKEN"',
    !!stream.key && '-H "s2-encryption-key: $ENCRYPTION_KEY"',
    ...more,
  );

/** @type {(title: string, ...lines: string[]) => Command} */
const withAws = (title, ...lines) => ({
  title,
  text: [
    `export AWS_ENDPOINT_URL=${quote(SERVER)} AWS_DEFAULT_REGION=${quote(REGION)}`,
    `export AWS_ACCESS_KEY_ID=tailrace AWS_SECRET_ACCESS_KEY=${token.get() ? '"$TAILRACE_ROOT_TOKEN"' : "any"}`,
    ...lines,
  ].join("\n"),
});

/** @type {(variable: string, query: string, ...lines: string[]) => string} */
const capture = (variable, query, ...lines) =>
  `${variable}=$(aws dynamodbstreams ${continued(...lines, `--query ${quote(query)} --output text`)})`;

/** Reads `$shard` of `$arn`, from an iterator of this type. */
const getRecords = (/** @type {string} */ type) => [
  capture(
    "iterator",
    "ShardIterator",
    'get-shard-iterator --stream-arn "$arn" --shard-id "$shard"',
    `--shard-iterator-type ${type}`,
  ),
  'aws dynamodbstreams get-records --shard-iterator "$iterator" --limit 100',
];

/** `AT_TIMESTAMP` does not take zero. */
const atTime = (/** @type {bigint} */ time) =>
  time === 0n ? "TRIM_HORIZON" : `AT_TIMESTAMP --timestamp ${isoTime(time)}`;

/** @type {(number: string) => string} */
const atNumber = (number) => `AT_SEQUENCE_NUMBER --sequence-number ${number}`;

/** The name under which the DynamoDB Streams API offers an S2 stream, if it does. */
function tableName(/** @type {Stream} */ { basin, name, key }) {
  const escape = (/** @type {string} */ character) =>
    character === "/" ? "." : `_${toHex(utf8(character), "_").toUpperCase()}`;
  const table = `s2.${basin}.${name.replace(/[^A-Za-z0-9-]/gu, escape)}`;
  return basin === CHANGES_BASIN || key || table.length > 255 ? undefined : table;
}

/** @type {(table: string, start: Start) => Command} */
function readAsTable(table, { time, cursor }) {
  const describe = 'describe-stream --stream-arn "$arn"';
  const shard = "StreamDescription.Shards[0]";
  return withAws(
    "Read with the AWS CLI",
    capture("arn", "Streams[0].StreamArn", `list-streams --table-name ${quote(table)}`),
    capture("shard", `${shard}.ShardId`, describe),
    ...(cursor
      ? [
          capture("first", `${shard}.SequenceNumberRange.StartingSequenceNumber`, describe),
          ...getRecords(
            atNumber(`"$(printf %.${LOG_DIGITS}s%0${RECORD_DIGITS}d "$first" ${cursor[0] + 1})"`),
          ),
        ]
      : getRecords(atTime(time))),
  );
}

/** @returns {Command} */
export function appendCommand(/** @type {Stream} */ stream) {
  const json = ["-H 'content-type: application/json'", `-d '{"records":[{"body":"hello"}]}'`];
  return { title: "Append with curl", text: curl(stream, "-s", "", ...json) };
}

/** @type {(stream: Stream, start: Start) => Command[]} */
export function readCommands(stream, start) {
  const from = start.cursor ? `seq_num=${start.cursor[0]}` : `timestamp=${start.time}`;
  const table = tableName(stream);
  return [
    { title: "Read with curl", text: curl(stream, "-s", `?${from}&count=100`) },
    {
      title: "Follow with curl",
      text: curl(stream, "-sN", `?${from}&clamp=true`, "-H 'accept: text/event-stream'"),
    },
    ...(table ? [readAsTable(table, start)] : []),
  ];
}

/**
 * Reads each shard that may have changes from a place on, parents first.
 * @type {(arn: string, shards: Shard[], start: Start) => Command}
 */
export function readShardsCommand(arn, shards, { time, cursor }) {
  const logs = logsOf(shards);
  const starts = shards.flatMap(({ id, log, start, end = Infinity }) => {
    const seq = Math.max(start, cursor?.[logs.indexOf(log)] ?? 0);
    return seq >= end ? [] : cursor ? `${id}:${sequenceNumber(log, seq)}` : id;
  });
  const body = cursor
    ? ["shard=${start%:*}", ...getRecords(atNumber('"${start#*:}"'))]
    : getRecords(atTime(time));
  return withAws(
    "Read with the AWS CLI",
    `arn=${quote(arn)}`,
    `${continued(`for ${cursor ? "start" : "shard"} in`, ...starts)}; do`,
    body.join("\n").replace(/^/gm, "  "),
    "done",
  );
}

export const createTableCommand = () =>
  withAws(
    "Or with the AWS CLI",
    continued(
      "aws dynamodb create-table --table-name orders --billing-mode PAY_PER_REQUEST",
      "--attribute-definitions AttributeName=id,AttributeType=S",
      "--key-schema AttributeName=id,KeyType=HASH",
      "--stream-specification StreamEnabled=true,StreamViewType=NEW_AND_OLD_IMAGES",
    ),
  );

export const createMappingCommand = () =>
  withAws(
    "Create a mapping with the AWS CLI",
    capture("arn", "Streams[0].StreamArn", "list-streams --table-name orders"),
    continued(
      "aws lambda create-event-source-mapping --function-name on-order",
      '--event-source-arn "$arn" --starting-position TRIM_HORIZON',
    ),
  );
