// Reads a timeline from its start for the records that pass a test, with progress and a way to stop.

import { cursorAt, distance } from "../../api/timeline.js";
import { button, div, enable, h, refill, say } from "../../dom.js";
import { alertLine, explainInLine, notice } from "../../parts/notice.js";
import { href } from "../../route.js";
import { count, number } from "../../text/units.js";
import { toPlace } from "./place.js";
import { Rows } from "./rows.js";

/** @import { Cursor, Entry } from "../../api/timeline.js" */
/** @import { Child } from "../../dom.js" */
/**
 * @typedef {object} Query
 * @property {(record: Entry) => boolean} matches
 * @property {(record: Entry) => Promise<Child>} [tag] What to put in front of a record that matches.
 * @property {string} advice What to try if none does.
 * @property {import("../../route.js").Route} home The view in which a record has its neighbours.
 */

const READ_RECORDS = 1000;
/** It stops by itself after so many more matches. */
const MATCHES = 100;

export class Search {
  /** The stretch to search, which is fixed at the start, and how far into it the search is. */
  #range = /** @type {{ from: Cursor, to: Cursor, at: Cursor } | undefined} */ (undefined);
  /** Stands for the run that is under way. */
  #run = /** @type {object | undefined} */ (undefined);
  #found = /** @type {Map<Entry, { tag: Child, cursor: Cursor }>} */ (new Map());

  #progress = h("progress", { "aria-label": "Searched so far" });
  #status = h("span", { role: "status" });
  #button = button("Stop", () => (this.#run ? this.#stop() : this.#continue()));
  #alert = alertLine();

  /**
   * @param {Pick<import("./log.js").Subject, "timeline" | "present" | "stopped">} subject
   * @param {Query} query
   */
  constructor(subject, query) {
    this.subject = subject;
    this.query = query;
    this.rows = new Rows(subject.timeline, (record) => this.#present(record));
    const bar = div("toolbar searching", this.#progress, this.#status, this.#button);
    this.element = div("log", bar, this.#alert, this.rows.element);
    this.#continue();
  }

  /** @type {import("./rows.js").Presenter} */
  #present = (record) => {
    const { preview, details } = this.subject.present(record);
    const { tag, cursor = [] } = this.#found.get(record) ?? {};
    const place = { ...this.query.home, ...toPlace({ cursor }), open: this.subject.timeline.label(record) };
    const link = () => h("a", { class: "link", href: href(place) }, "Show among the other records");
    return { preview: [tag, ...preview], details: () => [...details(), link()] };
  };

  #stop() {
    this.#run = undefined;
    this.#draw();
  }

  async #continue() {
    const [run, { timeline }, enough] = [(this.#run = {}), this.subject, this.#found.size + MATCHES];
    say(this.#alert, "");
    this.#draw();
    try {
      // This also finds out if the stream has been deleted and made again meanwhile.
      await timeline.measure();
      const range = (this.#range ??= { from: timeline.oldest, to: timeline.tail, at: timeline.oldest });
      while (run === this.#run && distance(range.at, range.to) > 0 && this.#found.size < enough) {
        const page = await timeline.from({ cursor: range.at }, READ_RECORDS);
        const isHit = (/** @type {Entry} */ record) =>
          record.seq < range.to[record.log] && this.query.matches(record);
        const hits = page.records.flatMap((record, index) => (isHit(record) ? index : []));
        const [taken, next] = [hits.slice(0, enough - this.#found.size), hits[enough - this.#found.size]];
        const tags = /** @type {Child[]} */ ([]);
        for (const index of taken) tags.push(await this.query.tag?.(page.records[index]));
        if (run !== this.#run) return;
        for (const [at, index] of taken.entries()) {
          this.#found.set(page.records[index], { tag: tags[at], cursor: cursorAt(page, index) });
        }
        range.at = next === undefined ? page.end : cursorAt(page, next);
        this.#draw();
      }
    } catch (error) {
      if (run !== this.#run || timeline.signal.aborted) return;
      const instead = this.subject.stopped(error);
      if (instead) refill(this.element, instead);
      else say(this.#alert, explainInLine(error));
    }
    if (run === this.#run) this.#stop();
  }

  #draw() {
    const { from = [], to = [], at = [] } = this.#range ?? {};
    const [total, left] = [distance(from, to), distance(at, to)];
    const isDone = this.#range !== undefined && left === 0;
    Object.assign(this.#progress, isDone ? { max: 1, value: 1 } : { max: total || 1, value: total - left });
    const records = count(total, "record");
    const searched = isDone
      ? `Searched all ${records}`
      : `${this.#run ? "Searched" : "Stopped after"} ${number(total - left)} of ${records}`;
    say(this.#status, this.#range ? `${searched} · ${number(this.#found.size)} found` : "");
    say(this.#button, this.#run || isDone ? "Stop" : "Continue");
    enable(this.#button, !isDone);
    if (this.#found.size > this.rows.records.length) this.rows.update([...this.#found.keys()], false);
    else if (isDone && this.#found.size === 0)
      this.rows.showNotice(notice("Nothing found", this.query.advice));
  }
}
