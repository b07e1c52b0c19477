// A table's change record, as one line and as the difference between its images.

import { changeOf } from "../../api/shards.js";
import { button, div, h, refill, span } from "../../dom.js";
import { clip, contrast } from "../../text/clip.js";
import { diff } from "../../text/diff.js";
import { number } from "../../text/units.js";
import { codePoints } from "../../text/unseen.js";
import { formatName, formatValue } from "../../text/value.js";
import { bodyInFull } from "./record.js";

/** @import { Child } from "../../dom.js" */
/** @import { Line } from "../../text/diff.js" */

const PREVIEW_LINES = 4;
const PREVIEW_CHARACTERS = 42;
const SHOWN_LINES = 300;
const SHOWN_CHARACTERS = 1200;

/** @type {(record: import("../../api/s2.js").LogRecord) => import("./record.js").Presentation} */
export function presentChange(record) {
  const { eventName, dynamodb, userIdentity } = changeOf(record);
  const { Keys, OldImage, NewImage, StreamViewType, SequenceNumber } = dynamodb;
  // With an image left out of the stream, its absence says nothing about the item.
  const isComparable = Boolean((OldImage || eventName === "INSERT") && (NewImage || eventName === "REMOVE"));
  const known = NewImage ?? OldImage ?? Keys;
  const lines = isComparable ? diff(OldImage ?? {}, NewImage ?? {}) : diff(known, known);

  const keyNames = Object.keys(Keys).map(formatName);
  const keys = Object.values(Keys).map(
    (value, index) => `${keyNames[index]}: ${clip(formatValue(value), 48)}`,
  );
  const notable = lines.filter(
    (line) => !keyNames.includes(line.path) && (!isComparable || line.before !== line.after),
  );
  const preview = [
    span(`badge ${eventName}`, eventName),
    userIdentity && span("badge", "TTL"),
    ...keys.map((key) => span("chip", key)),
    ...notable.slice(0, PREVIEW_LINES).map((line) => brief(line, eventName === "MODIFY" && isComparable)),
    notable.length > PREVIEW_LINES && span("muted", `and ${number(notable.length - PREVIEW_LINES)} more`),
  ];

  const details = () => {
    const notes = [
      `SequenceNumber ${SequenceNumber}`,
      !isComparable && `this stream is ${StreamViewType}, so there is nothing to compare`,
      lines.length > SHOWN_LINES &&
        `${SHOWN_LINES} of ${number(lines.length)} lines, those that differ first`,
    ];
    const shown =
      lines.length > SHOWN_LINES ? [...new Set([...notable, ...lines])].slice(0, SHOWN_LINES) : lines;
    const sides = isComparable ? ["Old", "New"] : [NewImage ? "New" : OldImage ? "Old" : "Key"];
    const raw = div("raw");
    const toggle = () =>
      refill(raw, ...(raw.firstChild ? [] : bodyInFull({ seq: record.seq, body: record.body })));
    const showJson = button("The record's JSON", toggle, { look: "quiet" });
    return [
      table(shown, sides),
      div("about", span("muted", notes.filter(Boolean).join(" · ")), showJson),
      raw,
    ];
  };
  return { preview, details };
}

/**
 * The old and the new value of a line that differs, with the part that does so marked.
 * @type {(line: Line, length: number) => Child[]}
 */
function versions({ before, after }, length) {
  if (!before || !after) {
    return [before && h("del", {}, clip(before, length)), after && h("ins", {}, clip(after, length))];
  }
  return contrast(before, after, length).map(([lead, own, rest], index) => {
    const spaced = own.replace(/^ +| +$| {2,}/g, (spaces) => "␣".repeat(spaces.length));
    return h(index ? "ins" : "del", {}, lead, h("mark", {}, spaced), rest);
  });
}

/**
 * Two alphabets may have letters that look alike, and Unicode has two ways to write an accent.
 * @type {(line: Line) => (string | undefined)[]}
 */
function firstDifference({ before, after }) {
  if (!before || !after) return [];
  const firsts = contrast(before, after, SHOWN_CHARACTERS).map(([, [first = ""]]) => first);
  return /[^ -~]/.test(firsts.join(""))
    ? firsts.map((first) => first && `first differs at ${codePoints(first)}`)
    : [];
}

const signOf = (/** @type {Line} */ { before, after }) => (!before ? "+ " : !after ? "− " : "");

/** @type {(line: Line, asEdit: boolean) => HTMLElement} */
function brief(line, asEdit) {
  const name = span("name", `${clip(line.path, PREVIEW_CHARACTERS)} `);
  if (!asEdit) return span("edit", name, clip(line.after ?? line.before ?? "", PREVIEW_CHARACTERS));
  const [old, current] = versions(line, PREVIEW_CHARACTERS);
  return span("edit", signOf(line), name, old, old && current && " → ", current);
}

/** @type {(lines: Line[], sides: string[]) => HTMLElement} */
function table(lines, sides) {
  const row = (/** @type {Line} */ line) => {
    const name = h("th", { scope: "row" }, signOf(line), clip(line.path, SHOWN_CHARACTERS));
    if (line.before === line.after) {
      const cells = sides.map(() => h("td", {}, clip(line.before ?? "", SHOWN_CHARACTERS)));
      return h("tr", { class: sides.length > 1 && "muted" }, name, ...cells);
    }
    const notes = firstDifference(line);
    const cells = versions(line, SHOWN_CHARACTERS).map((version, index) =>
      h(
        "td",
        {},
        version || h("i", { class: "muted" }, "absent"),
        notes[index] && h("small", {}, notes[index]),
      ),
    );
    return h("tr", {}, name, ...cells);
  };
  const titles = ["Attribute", ...sides].map((title) => h("th", { scope: "col" }, title));
  return h(
    "table",
    { class: "diff" },
    h("thead", {}, h("tr", {}, ...titles)),
    h("tbody", {}, ...lines.map(row)),
  );
}
