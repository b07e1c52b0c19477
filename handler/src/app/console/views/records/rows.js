// The scrolling list of records. It draws a record's details when it is opened.

import { div, fill, h, refill, say, span } from "../../dom.js";
import { arrowKeys } from "../../keyboard.js";
import { formatTime } from "../../text/time.js";
import { size } from "../../text/units.js";

/** @import { Entry, Timeline } from "../../api/timeline.js" */
/** @typedef {(record: Entry) => import("./record.js").Presentation} Presenter */

/** A row that shows no more than this is not in view. */
const SLIVER_PX = 8;

export class Rows {
  records = /** @type {Entry[]} */ ([]);

  #list = h("div", { class: "rows", role: "group", "aria-label": "Records", "aria-keyshortcuts": "j" });
  #timeTitle = span("time", "Time (UTC)");
  #edge = "end";
  /** The row of each record, by its label, in the order of `records`. */
  #rows = /** @type {Map<string, HTMLDetailsElement>} */ (new Map());

  /**
   * @param {Timeline} timeline
   * @param {Presenter} present
   * @param {object} [on]
   * @param {() => void} [on.hold] The user has turned to a record, which should then stay where it is.
   * @param {() => void} [on.moved] Other records are in view, or other ones are open.
   */
  constructor(timeline, present, on = {}) {
    this.timeline = timeline;
    this.present = present;
    this.on = on;
    const titles = [span("seq", "#"), this.#timeTitle, span("preview", "Record"), span("size", "Size")];
    this.element = div("records", div("columns", ...titles), this.#list);
    arrowKeys(this.#list, "summary", () => this.#entry());
    this.#list.addEventListener("focusin", () => on.hold?.());
    let lastTop = 0;
    this.#list.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.#list;
      if (scrollTop < lastTop && scrollTop + clientHeight < scrollHeight - 40) on.hold?.();
      lastTop = scrollTop;
      this.#drawDay();
      on.moved?.();
    });
  }

  get hasFocus() {
    return this.#list.contains(document.activeElement);
  }

  /** The indexes of the first and the last record in view. */
  get inView() {
    const { top, bottom } = this.#list.getBoundingClientRect();
    const boxes = [...this.#rows.values()].map((row) => row.getBoundingClientRect());
    const first = boxes.findIndex((box) => box.bottom > top + SLIVER_PX);
    const last = boxes.findLastIndex((box) => box.top < bottom - SLIVER_PX);
    return { first: Math.max(first, 0), last: Math.max(last, 0) };
  }

  /** The labels of the open records from an index on. */
  opened(/** @type {number} */ from) {
    return [...this.#rows].slice(from).flatMap(([label, row]) => (row.open ? label : []));
  }

  #entry() {
    return [...this.#list.querySelectorAll("summary")].at(this.#edge === "end" ? -1 : 0);
  }

  /**
   * Shows another page.
   * @param {Entry[]} records
   * @param {"start" | "end"} edge The end to scroll to.
   * @param {string[]} open
   */
  show(records, edge, open = []) {
    const { hasFocus } = this;
    this.#edge = edge;
    this.#rows.clear();
    this.#place(records, undefined);
    for (const label of open) this.#rows.get(label)?.setAttribute("open", "");
    this.#list.scrollTop = edge === "end" ? this.#list.scrollHeight : 0;
    this.#drawDay();
    if (hasFocus) this.#entry()?.focus({ preventScroll: true });
  }

  /**
   * Adds and drops rows, and leaves the others as they are.
   * @param {Entry[]} records
   * @param {boolean} isFollowing Whether to scroll to the end, or else keep the same rows in view.
   */
  update(records, isFollowing) {
    const { hasFocus } = this;
    const anchor = [...this.#rows.values()][this.inView.first];
    const top = anchor?.getBoundingClientRect().top;
    this.#place(records, isFollowing ? "fresh" : undefined);
    if (isFollowing) this.#list.scrollTop = this.#list.scrollHeight;
    else if (anchor?.isConnected) this.#list.scrollTop += anchor.getBoundingClientRect().top - top;
    else this.#list.scrollTop = 0;
    this.#drawDay();
    if (hasFocus && !this.hasFocus) this.#entry()?.focus({ preventScroll: true });
  }

  /** Shows this in place of any rows. */
  showNotice(/** @type {HTMLElement} */ notice) {
    this.records = [];
    this.#rows.clear();
    this.#drawDay();
    if (notice.textContent !== this.#list.textContent) refill(this.#list, notice);
  }

  /** @type {(records: Entry[], className: string | undefined) => void} */
  #place = (records, className) => {
    const labels = records.map((record) => this.timeline.label(record));
    const rows = records.map(
      (record, index) => this.#rows.get(labels[index]) ?? this.#row(record, className),
    );
    const kept = /** @type {Set<Element>} */ (new Set(rows));
    for (const child of [...this.#list.children]) if (!kept.has(child)) child.remove();
    rows.forEach((row, index) => {
      if (this.#list.children[index] !== row)
        this.#list.insertBefore(row, this.#list.children[index] ?? null);
    });
    [this.records, this.#rows] = [records, new Map(labels.map((label, index) => [label, rows[index]]))];
    this.#list.tabIndex = this.hasFocus ? -1 : 0;
    this.element.style.setProperty(
      "--seq-digits",
      String(Math.max(1, ...labels.map(({ length }) => length))),
    );
  };

  /** A narrow screen has no room for each row's date, so the column's title has that of the first in view. */
  #drawDay() {
    const record = this.records[this.inView.first];
    const day = record && formatTime(record.time).match(/^\S+ /)?.[0];
    say(this.#timeTitle, day ? `${day}UTC` : "Time (UTC)");
  }

  /** @type {(record: Entry, className?: string) => HTMLDetailsElement} */
  #row(record, className) {
    const { preview, details } = this.present(record);
    const [, date, clock] = formatTime(record.time, this.timeline.stepMs).match(/^(\S+ )?(.*)$/) ?? [];
    const summary = h(
      "summary",
      { tabindex: -1 },
      span("seq", this.timeline.label(record)),
      span("time", span("date", date), clock),
      span("preview", ...preview),
      span("size", size(record.body.length)),
    );
    const row = h("details", { class: className }, summary);
    row.addEventListener("toggle", () => {
      if (row.open) {
        this.on.hold?.();
        fill(row.querySelector(".details") ?? row.appendChild(div("details")), ...details());
        if (document.activeElement === summary) row.scrollIntoView({ block: "nearest" });
      } else summary.nextElementSibling?.remove();
      this.on.moved?.();
    });
    return row;
  }
}
