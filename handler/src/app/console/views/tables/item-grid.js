// Items side by side, with a column for each attribute.

import { h, span } from "../../dom.js";
import { grid } from "../../parts/grid.js";
import { clip } from "../../text/clip.js";
import { formatName, formatValue } from "../../text/value.js";

/** @import { Item, Value } from "../../text/value.js" */

const COLUMNS = 20;
const CELL_CHARACTERS = 60;

/** @param {Value} value */
function cell(value) {
  const look = "S" in value ? "string" : "N" in value || "BOOL" in value || "NULL" in value ? "literal" : "";
  return span(look, clip(formatValue(value), CELL_CHARACTERS));
}

/**
 * @param {Item[]} items
 * @param {string[]} first The attributes that get the first columns, where any item has them.
 * @param {(item: Item) => void} open
 */
export function itemGrid(items, first, open) {
  const present = new Set(items.flatMap((item) => Object.keys(item)));
  const all = [...new Set([...first, ...[...present].sort()])].filter((name) => present.has(name));
  const names = all.slice(0, COLUMNS);
  const rows = items.map((item) => {
    const [head, ...cells] = names.map((name) => Object.hasOwn(item, name) && cell(item[name]));
    const others = Object.keys(item).filter((name) => !names.includes(name)).length;
    const id = first.map((name) => Object.hasOwn(item, name) && formatValue(item[name])).join();
    const opener = h(
      "button",
      { type: "button", class: "opener", "data-id": id, click: () => open(item) },
      head || "open",
    );
    return [
      opener,
      ...cells,
      ...(all.length > COLUMNS ? [others > 0 && span("muted", `${others} more`)] : []),
    ];
  });
  const titles = [
    ...names.map((name) => clip(formatName(name), CELL_CHARACTERS)),
    ...(all.length > COLUMNS ? ["…"] : []),
  ];
  const element = grid(
    "Items",
    (titles.length ? titles : ["Item"]).map((title) => ({ title })),
    rows,
  );
  element.classList.add("items");
  // The whole row is a target for the mouse, unless that is selecting text.
  element.addEventListener("click", ({ target }) => {
    if (!(target instanceof Element) || target.closest("button") || String(getSelection())) return;
    const opener = target.closest("tr")?.querySelector("button");
    opener?.focus();
    opener?.click();
  });
  return element;
}
