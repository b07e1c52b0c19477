// A table of rows, which scrolls sideways within the page where it is too wide.

import { h } from "../dom.js";

/** @import { Child } from "../dom.js" */
/** @typedef {{ title: Child, isNumber?: boolean, sort?: "ascending" | "descending" }} Column */

/**
 * The first cell of a row names it.
 * @type {(label: string, columns: Column[], rows: Child[][]) => HTMLElement}
 */
export function grid(label, columns, rows) {
  const titles = columns.map(({ title, isNumber, sort }) =>
    h("th", { scope: "col", class: isNumber && "number", "aria-sort": sort }, title),
  );
  /** @type {(cell: Child, index: number) => HTMLElement} */
  const cell = (cell, index) =>
    h(index ? "td" : "th", { scope: !index && "row", class: columns[index].isNumber && "number" }, cell);
  const body = h("tbody", {}, ...rows.map((cells) => h("tr", {}, ...cells.map(cell))));
  const table = h("table", {}, h("thead", {}, h("tr", {}, ...titles)), body);
  return h("div", { class: "grid", role: "region", "aria-label": label, tabindex: 0 }, table);
}
