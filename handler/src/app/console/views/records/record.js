// An S2 record, as one line and in full.

import { button, copyButton, div, facts, h, span } from "../../dom.js";
import { isJson, jsonBlock, jsonLine } from "../../parts/json.js";
import { asText, hexDump, toHex } from "../../text/bytes.js";
import { clip } from "../../text/clip.js";
import { size } from "../../text/units.js";

/** @import { LogRecord } from "../../api/s2.js" */
/** @import { Child } from "../../dom.js" */
/** @typedef {{ preview: Child[], details: () => Child[] }} Presentation */

const PREVIEW_CHARACTERS = 200;
const PREVIEW_BINARY_BYTES = 48;
const PREVIEW_HEADERS = 3;
const SHOWN_HEADERS = 100;
const SHOWN_CHARACTERS = 65_536;
const SHOWN_BINARY_BYTES = 4096;

/** @type {(bytes: Uint8Array, length: number) => string} */
const textOrHex = (bytes, length) => clip(asText(bytes) ?? `0x${toHex(bytes.subarray(0, length))}`, length);

const oneLine = (/** @type {string} */ text) => text.replace(/\r?\n/g, "↵");

/** @type {(record: LogRecord) => Presentation} */
export function presentRecord(record) {
  const { headers, body } = record;
  const details = () => [
    headers.length > 0 &&
      facts(
        headers
          .slice(0, SHOWN_HEADERS)
          .map(([name, value]) => [textOrHex(name, 200), textOrHex(value, 2000)]),
        "pairs headers",
      ),
    headers.length > SHOWN_HEADERS &&
      span("muted", `The first ${SHOWN_HEADERS} of ${headers.length} headers.`),
    ...bodyInFull(record),
  ];
  if (headers.length === 1 && headers[0][0].length === 0) return { preview: commandLine(record), details };

  const text = asText(body);
  /** @type {Child[]} */
  const preview = [
    ...headers
      .slice(0, PREVIEW_HEADERS)
      .map(([name, value]) => span("chip", oneLine(`${textOrHex(name, 24)}: ${textOrHex(value, 32)}`))),
    headers.length > PREVIEW_HEADERS && span("chip", `+${headers.length - PREVIEW_HEADERS}`),
  ];
  if (text === undefined) {
    const mark = body.length > PREVIEW_BINARY_BYTES && " …";
    preview.push(
      span("badge", "binary"),
      span("muted", toHex(body.subarray(0, PREVIEW_BINARY_BYTES), " "), mark),
    );
  } else if (isJson(text)) preview.push(...jsonLine(text, PREVIEW_CHARACTERS));
  else preview.push(oneLine(clip(text, PREVIEW_CHARACTERS)) || span("muted", "empty"));
  return { preview, details };
}

/** A record with one nameless header is a command to the stream. */
function commandLine(/** @type {LogRecord} */ { headers, body }) {
  const command = textOrHex(headers[0][1], 24);
  const effect =
    command === "trim" && body.length === 8
      ? `drops the records below #${new DataView(body.buffer).getBigUint64(0)}`
      : body.length > 0
        ? `sets the fencing token to ${oneLine(textOrHex(body, 80))}`
        : "clears the fencing token";
  return [span("badge MODIFY", command), span("muted", effect)];
}

/** @returns {Child[]} */
export function bodyInFull(
  /** @type {Pick<LogRecord, "seq" | "body"> & { time?: bigint }} */ { seq, time, body },
) {
  const text = asText(body);
  const kind = text === undefined ? "Binary" : isJson(text) ? "JSON" : "Text";
  const isCut = text === undefined ? body.length > SHOWN_BINARY_BYTES : text.length > SHOWN_CHARACTERS;
  const shown =
    text === undefined
      ? [hexDump(body.subarray(0, SHOWN_BINARY_BYTES)), isCut && "\n…"]
      : kind === "JSON"
        ? jsonBlock(text, SHOWN_CHARACTERS)
        : [clip(text, SHOWN_CHARACTERS)];
  const download = () => {
    const url = URL.createObjectURL(new Blob([body], { type: "application/octet-stream" }));
    h("a", {
      href: url,
      download: `record-${seq}.${{ Binary: "bin", JSON: "json", Text: "txt" }[kind]}`,
    }).click();
    setTimeout(() => URL.revokeObjectURL(url), 10_000);
  };
  const about = [
    kind,
    size(body.length),
    isCut && "Download has all of it",
    time !== undefined && `timestamp ${time}`,
  ];
  return [
    text !== "" && h("pre", { class: kind.toLowerCase() }, ...shown),
    div(
      "about",
      span("muted", about.filter(Boolean).join(" · ")),
      text && copyButton(text),
      text !== "" && button("Download", download, { look: "quiet" }),
    ),
  ];
}
