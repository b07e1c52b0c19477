// The page of a timeline that is on show: where it was asked to be, and what it takes to keep it true.

import { isPassing } from "../../api/http.js";
import { PAGE_RECORDS } from "../../api/pages.js";
import { cursorAt, distance, inOrder } from "../../api/timeline.js";
import { notice, problem } from "../../parts/notice.js";
import { formatTime } from "../../text/time.js";
import { inWords } from "./place.js";

/** @import { Cursor, Page, Start, Timeline } from "../../api/timeline.js" */
/** @import { Rows } from "./rows.js" */
/**
 * @typedef {object} Goal With neither `start` nor `before`, it is the newest records, and those that follow.
 * @property {Start} [start]
 * @property {Cursor} [before]
 * @property {string[]} [open] The labels of the records to open.
 */

const HOLES_EVERY_MS = 5000;

export class PageWindow {
  /** @type {Goal} */
  goal = {};
  /** @type {"loading" | "shown" | "waiting" | "failed"} It is waiting if the server did not answer. */
  state = "loading";
  /** Where the page ends. */
  end = /** @type {Cursor} */ ([]);
  #holesCheckedAt = Date.now();

  /**
   * @param {Timeline} timeline
   * @param {Rows} rows
   * @param {() => HTMLElement} emptyNotice For a timeline that has no records.
   * @param {(passingError?: unknown) => void} changed
   */
  constructor(timeline, rows, emptyNotice, changed) {
    this.timeline = timeline;
    this.rows = rows;
    this.emptyNotice = emptyNotice;
    this.changed = changed;
  }

  get isFollowing() {
    return !this.goal.start && !this.goal.before;
  }

  /** Where one of the rows stands, or the end if there are none. */
  cursorAt(/** @type {number} */ index) {
    return cursorAt({ records: this.rows.records, end: this.end }, index);
  }

  /**
   * The place of the first row in view. A time that was jumped to stays the place until the view moves on.
   * @returns {Start}
   */
  get start() {
    const { first } = this.rows.inView;
    const { start } = this.goal;
    return start?.time !== undefined && first === 0 ? start : { cursor: this.cursorAt(first) };
  }

  /** Stops following, and keeps the rows. */
  hold() {
    if (!this.isFollowing || this.rows.records.length === 0) return;
    [this.goal, this.state] = [{ start: { cursor: this.cursorAt(0) } }, "shown"];
    this.changed();
  }

  /** The answer to an overtaken move is dropped. If none comes, the old rows stay until `refresh` gets one. */
  async moveTo(/** @type {Goal} */ goal) {
    [this.goal, this.state] = [goal, "loading"];
    this.changed();
    const { timeline } = this;
    let passingError;
    try {
      const page = await (goal.start
        ? timeline.from(goal.start)
        : timeline.before(goal.before ?? timeline.tail));
      if (goal !== this.goal) return;
      this.#show(page);
      this.state = "shown";
      // The tail may have moved while this was on its way.
      if (this.isFollowing) await this.#catchUp();
    } catch (error) {
      if (goal !== this.goal || timeline.signal.aborted) return;
      if (isPassing(error)) [this.state, passingError] = ["waiting", error];
      else this.#fail(error);
    }
    this.changed(passingError);
  }

  /** Brings the page up to date, once the timeline has been measured. */
  async refresh() {
    if (this.state === "shown") await this.#dropExpired();
    const isEmpty = this.state === "shown" && this.rows.records.length === 0;
    if (this.state === "waiting" || isEmpty) await this.moveTo(this.goal);
    else if (this.state === "shown" && this.isFollowing) await this.#catchUp();
  }

  /** @param {unknown} error */
  #fail(error) {
    this.state = "failed";
    this.rows.showNotice(problem(error, () => this.moveTo(this.goal)));
  }

  /** @param {Page} page */
  #show({ records, end }) {
    const { start, before, open } = this.goal;
    const { span, stepMs } = this.timeline;
    this.end = end;
    if (records.length) return this.rows.show(records, start ? "start" : "end", open);
    if (!span || !(start || before)) return this.rows.showNotice(this.emptyNotice());
    this.rows.showNotice(
      start
        ? notice(
            `No records at or after ${inWords(start)}`,
            `The newest is from ${formatTime(span.to, stepMs)}. Go older, or wait here for more.`,
          )
        : notice("No older records", "They have expired or were trimmed. Go to the oldest."),
    );
  }

  /** Adds what is new, or shows the last page if more than a page is. */
  async #catchUp() {
    const [{ goal, end }, { tail }] = [this, this.timeline];
    if (distance(end, tail) === 0) return;
    const added = distance(end, tail) <= PAGE_RECORDS ? await this.timeline.from({ cursor: end }) : undefined;
    const isAll = added && distance(added.end, tail) === 0;
    const page = isAll ? added : await this.timeline.before(tail);
    if (goal !== this.goal || end !== this.end) return;
    if (!isAll || (page.records.length === 0 && this.rows.records.length === 0)) return this.#show(page);
    this.end = page.end;
    this.rows.update([...this.rows.records, ...page.records].sort(inOrder).slice(-PAGE_RECORDS), true);
  }

  async #dropExpired() {
    const isTime = !this.timeline.isClosed && Date.now() - this.#holesCheckedAt >= HOLES_EVERY_MS;
    const holes = isTime ? await this.timeline.holes(this.rows.records) : [];
    if (isTime) this.#holesCheckedAt = Date.now();
    const [{ records }, { oldest }] = [this.rows, this.timeline];
    const kept = records.filter((record) => record.seq >= oldest[record.log] && !holes.includes(record));
    if (kept.length === records.length || this.state !== "shown") return;
    if (!this.isFollowing) this.goal = { start: { cursor: this.cursorAt(0) } };
    this.rows.update(kept, this.isFollowing);
  }
}
