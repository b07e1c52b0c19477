// The scrolling list of records. It holds one page at most, and draws a record's details when it is opened.

import { PAGE_RECORDS } from "../api/pages.js";
import { div, fill, h, span } from "../dom.js";
import { arrowKeys } from "../keyboard.js";
import { formatTime } from "../text/time.js";
import { size } from "../text/units.js";
import { presentChange } from "./change.js";
import { presentRecord } from "./record.js";

/** @import { LogRecord } from "../api/s2.js" */

export class Rows {
  records = /** @type {LogRecord[]} */ ([]);

  #list = h("div", { class: "rows", role: "group", "aria-label": "Records", "aria-keyshortcuts": "j" });
  #edge = "end";

  /**
   * @param {boolean} areChanges Whether the bodies are a table's change records.
   * @param {() => void} hold Called when the user turns to a record, which should then stay where it is.
   */
  constructor(areChanges, hold) {
    this.present = areChanges ? presentChange : presentRecord;
    const titles = [
      span("seq", "#"),
      span("time", "Time (UTC)"),
      span("preview", areChanges ? "Change" : "Record"),
    ];
    this.element = div("records", div("columns", ...titles, span("size", "Size")), this.#list);
    arrowKeys(this.#list, "summary", () => this.#entry());
    this.#list.addEventListener("focusin", hold);
    let lastTop = 0;
    this.#list.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.#list;
      if (scrollTop < lastTop && scrollTop + clientHeight < scrollHeight - 40) hold();
      lastTop = scrollTop;
    });
  }

  #entry() {
    return [...this.#list.querySelectorAll("summary")].at(this.#edge === "end" ? -1 : 0);
  }

  /**
   * @param {LogRecord[]} records
   * @param {"start" | "end"} edge
   * @param {() => HTMLElement} whenEmpty
   */
  show(records, edge, whenEmpty) {
    const hadFocus = this.#list.contains(document.activeElement);
    [this.records, this.#edge] = [records, edge];
    fill(this.#list, ...records.map((record) => this.#row(record)), records.length === 0 && whenEmpty());
    this.#list.tabIndex = 0;
    this.#settle();
    if (hadFocus && edge === "start") this.#entry()?.focus();
  }

  /** Adds records at the end, and drops as many from the start as it must. */
  extend(/** @type {LogRecord[]} */ records) {
    if (this.records.length === 0) fill(this.#list);
    const added = records.filter((record) => record.seq > (this.records.at(-1)?.seq ?? -1));
    this.records = [...this.records, ...added].slice(-PAGE_RECORDS);
    this.#list.append(...added.map((record) => this.#row(record, "fresh")));
    while (this.#list.childElementCount > PAGE_RECORDS) this.#list.firstElementChild?.remove();
    this.#settle();
  }

  #settle() {
    const digits = String(this.records.at(-1)?.seq ?? 0).length;
    this.element.style.setProperty("--seq-digits", String(digits));
    this.#list.scrollTop = this.#edge === "end" && this.records.length ? this.#list.scrollHeight : 0;
  }

  /** @type {(record: LogRecord, className?: string) => HTMLElement} */
  #row(record, className) {
    const { preview, details } = this.present(record);
    const [, date, clock] = formatTime(record.time).match(/^(\S+ )?(.*)$/) ?? [];
    const summary = h(
      "summary",
      { tabindex: -1 },
      span("seq", String(record.seq)),
      span("time", span("date", date), clock),
      span("preview", ...preview),
      span("size", size(record.body.length)),
    );
    const row = h("details", { class: className }, summary);
    row.addEventListener("toggle", () => {
      if (!row.open) return summary.nextElementSibling?.remove();
      fill(row.querySelector(".details") ?? row.appendChild(div("details")), ...details());
      row.scrollIntoView({ block: "nearest" });
    });
    return row;
  }
}
