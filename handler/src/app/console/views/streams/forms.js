// The forms that make and change basins and streams.

import { Appender } from "../../api/appender.js";
import { createBasin, createStream } from "../../api/s2.js";
import { askFirst, showForm } from "../../parts/dialog.js";
import { check, checkbox, field, input, select, textarea } from "../../parts/form.js";
import { go } from "../../route.js";
import { utf8 } from "../../text/bytes.js";
import { isEpochSeconds, parseTime } from "../../text/time.js";
import { count } from "../../text/units.js";
import { parseRetention } from "./settings.js";

/** @import { Header, Stream } from "../../api/s2.js" */

const RETENTION_HINT = "Such as 90 minutes, 7 days or forever.";

export function showNewBasin() {
  const [name, onAppend] = [input({ required: true }), checkbox()];
  const create = async () => {
    await createBasin(name.value, { create_stream_on_append: onAppend.checked });
    go({ section: "basins", basin: name.value });
  };
  showForm(
    "New basin",
    "Create",
    create,
    field("Name", name, "8 to 48 lower-case letters, digits and hyphens."),
    check("Create a stream when it is first appended to", onAppend),
  );
}

/** @type {(basin: string, suggestedName?: string) => void} */
export function showNewStream(basin, suggestedName) {
  const name = input({ required: true, value: suggestedName });
  const retention = input({ placeholder: "The basin's default" });
  const mode = select({
    "": "The basin's default",
    "client-prefer": "client-prefer: the writer's, or else the arrival time",
    "client-require": "client-require: the writer must give one",
    arrival: "arrival: always the arrival time",
  });
  const create = async () => {
    await createStream(basin, name.value, {
      retention_policy: retention.value.trim() ? parseRetention(retention.value) : undefined,
      timestamping: { mode: mode.value || undefined },
    });
    go({ section: "basins", basin, stream: name.value });
  };
  showForm(
    "New stream",
    "Create",
    create,
    field("Name", name, "Any text, such as tenant-42/events."),
    field("Retention", retention, RETENTION_HINT),
    field("Timestamps", mode),
  );
}

/** @returns {Header} */
function parseHeader(/** @type {string} */ line) {
  const [, name, value] = line.match(/^([^:]+): ?(.*)$/) ?? [];
  if (!name) throw new Error("Write each header as name: value");
  return [utf8(name), utf8(value)];
}

function parseTimestamp(/** @type {string} */ text) {
  const now = BigInt(Date.now());
  const time = parseTime(text, now);
  if (isEpochSeconds(text, now)) {
    throw new Error(`That looks like seconds. Write ${time}, or put “ms” after it if it is milliseconds`);
  }
  if (time === undefined || time > Number.MAX_SAFE_INTEGER) {
    throw new Error("Write the timestamp like 2026-10-23 14:05, now, or milliseconds below 2^53");
  }
  return time;
}

/** @type {(stream: Stream, appended: () => void) => void} */
export function showAppend(stream, appended) {
  const [body, headers] = [textarea({ rows: 7 }), textarea({ rows: 2, placeholder: "name: value" })];
  const timestamp = input({ placeholder: "The arrival time" });
  const appender = new Appender(stream);
  const append = async () => {
    const time = timestamp.value.trim() ? parseTimestamp(timestamp.value) : undefined;
    const lines = headers.value.split("\n").filter((line) => line.trim());
    await appender.append({ headers: lines.map(parseHeader), body: utf8(body.value), time });
    // Closing returns focus to where it was, which may pause the view. So that comes first.
    dialog.close();
    appended();
  };
  const dialog = showForm(
    "Append a record",
    "Append",
    append,
    field("Body", body, "Sent as UTF-8. Ctrl+Enter appends."),
    field("Headers", headers, "One a line."),
    field("Timestamp", timestamp),
  );
}

/** @type {(stream: Stream, current: string) => void} */
export function showRetention(stream, current) {
  const retention = input({ required: true, value: current });
  const hint = `${RETENTION_HINT} It holds for records written from now on. Those that are there keep the retention that they came with: trim to drop them.`;
  const save = async () => stream.reconfigure({ retention_policy: parseRetention(retention.value) });
  showForm("Change the retention", "Save", save, field("Retention", retention, hint));
}

/** @param {Stream} stream */
export function showTrim(stream) {
  const point = input({ required: true, inputmode: "numeric", placeholder: "42" });
  const review = async () => {
    const seq = Number(point.value.match(/^\s*#?(\d{1,15})\s*$/)?.[1]);
    if (Number.isNaN(seq)) throw new Error("Write a record's number, such as 42");
    const [tail, [oldest]] = await Promise.all([stream.tail(), stream.read({ seq_num: 0, count: 1 })]);
    if (seq > tail.seq)
      throw new Error(`The stream ends before that. To drop every record, write ${tail.seq}`);
    if (!oldest || seq <= oldest.seq) throw new Error(`There are no records before #${seq}`);
    dialog.close();
    const loss = `This drops ${count(seq - oldest.seq, "record")} for good: #${oldest.seq} to #${seq - 1}.`;
    askFirst(`Trim “${stream.name}”?`, "Trim", () => stream.trim(seq), loss);
  };
  const hint = "The records before this number are dropped. The others keep their numbers.";
  const dialog = showForm("Trim the stream", "Next", review, field("First record to keep", point, hint));
}

/** @param {Stream} stream */
export function showDeleteStream(stream) {
  const destroy = () => stream.delete().then(() => go({ section: "basins", basin: stream.basin }));
  askFirst(`Delete the stream “${stream.name}”?`, "Delete", destroy, "All its records are lost for good.");
}
