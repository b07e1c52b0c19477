// A table's change record, as one line and as the difference between its images.

import { button, div, h, span } from "../dom.js";
import { diff, formatName, formatValue } from "../text/diff.js";
import { number } from "../text/units.js";
import { bodyInFull, clip } from "./record.js";

/** @import { Image, Line } from "../text/diff.js" */
/**
 * @typedef {object} Change
 * @property {"INSERT" | "MODIFY" | "REMOVE"} eventName
 * @property {{ Keys: Image, OldImage?: Image, NewImage?: Image, StreamViewType: string }} dynamodb
 * @property {object} [userIdentity] Present when the item's time to live ran out.
 */

const PREVIEW_LINES = 4;
const SHOWN_LINES = 300;
const SHOWN_CHARACTERS = 2000;

/** @type {(record: import("../api/s2.js").LogRecord) => import("./record.js").Presentation} */
export function presentChange(record) {
  /** @type {Change} */
  const { eventName, dynamodb, userIdentity } = JSON.parse(new TextDecoder().decode(record.body));
  const { Keys, OldImage, NewImage, StreamViewType } = dynamodb;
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
      !isComparable && `This stream is ${StreamViewType}, so there is nothing to compare.`,
      lines.length > SHOWN_LINES &&
        `${SHOWN_LINES} of ${number(lines.length)} attributes, those that differ first.`,
    ];
    const shown =
      lines.length > SHOWN_LINES ? [...new Set([...notable, ...lines])].slice(0, SHOWN_LINES) : lines;
    const sides = isComparable ? ["Old", "New"] : [NewImage ? "New" : OldImage ? "Old" : "Key"];
    const showJson = button("Show the record's JSON", () =>
      about.replaceWith(div("raw", ...bodyInFull(record))),
    );
    const about = div("about", span("muted", notes.filter(Boolean).join(" ")), showJson);
    return [table(shown, sides), about];
  };
  return { preview, details };
}

/** @type {(line: Line, asEdit: boolean) => HTMLElement} */
function brief({ path, before, after }, asEdit) {
  const name = span("name", `${clip(path, 40)} `);
  if (!asEdit) return span("edit", name, clip(after ?? before ?? "", 40));
  const [old, current] = [before && h("del", {}, clip(before, 40)), after && h("ins", {}, clip(after, 40))];
  return span("edit", name, old, old && current && " → ", current);
}

/** @type {(lines: Line[], sides: string[]) => HTMLElement} */
function table(lines, sides) {
  const row = (/** @type {Line} */ { path, before, after }) => {
    /** @type {(text: string | undefined, tag: "del" | "ins") => HTMLElement} */
    const cell = (text, tag) =>
      h("td", {}, text && h(before === after ? "span" : tag, {}, clip(text, SHOWN_CHARACTERS)));
    const cells = [cell(before, "del"), cell(after, "ins")].slice(0, sides.length);
    const isDimmed = before === after && sides.length > 1;
    return h("tr", { class: isDimmed && "muted" }, h("th", { scope: "row" }, clip(path)), ...cells);
  };
  const titles = ["Attribute", ...sides].map((title) => h("th", { scope: "col" }, title));
  return h(
    "table",
    { class: "diff" },
    h("thead", {}, h("tr", {}, ...titles)),
    h("tbody", {}, ...lines.map(row)),
  );
}
