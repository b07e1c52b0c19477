// The forms that change something: a new basin, a new stream, a new record.

import { createBasin, createStream } from "../api/s2.js";
import { h } from "../dom.js";
import { reload } from "../route.js";
import { utf8 } from "../text/bytes.js";
import { parseTime } from "../text/time.js";
import { parseDuration } from "../text/units.js";
import { VERBATIM, field, input, showForm } from "./dialog.js";

/** @import { Header, Retention, Stream } from "../api/s2.js" */

export function showNewBasin() {
  const name = input({ required: true });
  const onAppend = h("input", { type: "checkbox" });
  const create = async () => {
    await createBasin(name.value, { create_stream_on_append: onAppend.checked });
    reload({ section: "basins", basin: name.value });
  };
  showForm(
    "New basin",
    "Create",
    create,
    field("Name", name, "8 to 48 lower-case letters, digits and hyphens."),
    h("label", { class: "check" }, onAppend, "Create a stream when it is first appended to"),
  );
}

/** @returns {Retention | undefined} */
function parseRetention(/** @type {string} */ text) {
  if (!text) return undefined;
  if (text === "forever") return { infinite: {} };
  const ageMs = parseDuration(text);
  if (ageMs === undefined) throw new Error("Write the retention like 90 minutes, 7 days or forever");
  return { age: ageMs / 1000 };
}

/** @type {(basin: string, suggestedName?: string) => void} */
export function showNewStream(basin, suggestedName) {
  const name = input({ required: true, value: suggestedName });
  const retention = input({ placeholder: "The basin's default" });
  const mode = h(
    "select",
    {},
    h("option", { value: "" }, "The basin's default"),
    h("option", { value: "client-prefer" }, "client-prefer: the writer's, or else the arrival time"),
    h("option", { value: "client-require" }, "client-require: the writer must give one"),
    h("option", { value: "arrival" }, "arrival: always the arrival time"),
  );
  const create = async () => {
    await createStream(basin, name.value, {
      retention_policy: parseRetention(retention.value.trim()),
      timestamping: { mode: mode.value || undefined },
    });
    reload({ section: "basins", basin, stream: name.value });
  };
  showForm(
    "New stream",
    "Create",
    create,
    field("Name", name, "Any text, such as tenant-42/events."),
    field("Retention", retention, "Such as 90 minutes, 7 days or forever."),
    field("Timestamps", mode),
  );
}

/** @returns {Header} */
function parseHeader(/** @type {string} */ line) {
  const [, name, value] = line.match(/^([^:]+): ?(.*)$/) ?? [];
  if (!name) throw new Error("Write each header as name: value");
  return [utf8(name), utf8(value)];
}

/** @type {(stream: Stream, appended: () => void) => void} */
export function showAppend(stream, appended) {
  const body = h("textarea", { ...VERBATIM, rows: 7 });
  const headers = h("textarea", { ...VERBATIM, rows: 2, placeholder: "name: value" });
  const timestamp = input({ placeholder: "The arrival time" });
  const append = async () => {
    const time = parseTime(timestamp.value, BigInt(Date.now()));
    if (timestamp.value && (time === undefined || time > Number.MAX_SAFE_INTEGER)) {
      throw new Error("Write the timestamp like 2026-10-23 14:05, now, or milliseconds below 2^53");
    }
    const lines = headers.value.split("\n").filter((line) => line.trim());
    await stream.append({ headers: lines.map(parseHeader), body: utf8(body.value), time });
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
