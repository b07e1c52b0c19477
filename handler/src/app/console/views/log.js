// A stream's records: where in the stream the view is, and the controls that move it.

import { PAGE_RECORDS, pageBefore } from "../api/pages.js";
import { CHANGES_BASIN } from "../api/s2.js";
import { watch } from "../api/watch.js";
import { button, div, fill, h, span } from "../dom.js";
import { currentRoute, notePosition } from "../route.js";
import { readCommands } from "../text/commands.js";
import { formatTime, parseTime } from "../text/time.js";
import { count, number } from "../text/units.js";
import { Chart } from "./chart.js";
import { keyPrompt } from "./credentials.js";
import { input, showDialog } from "./dialog.js";
import { commandBlock, notice, problem } from "./notice.js";
import { Rows } from "./rows.js";

/** @import { LogRecord, Position, Stream } from "../api/s2.js" */
/** @typedef {{ time?: bigint, seq?: number }} Start One or the other. */

const SEEK_HELP =
  "Try 14:05, 2026-10-23 14:05:30, 15m ago, milliseconds since 1970, or #42 for a sequence number.";

export class LogView {
  #tail = /** @type {Position} */ ({ seq: 0, time: 0n });
  #oldest = /** @type {Position | undefined} */ (undefined);
  /** The time that was jumped to, until the view moves on. */
  #sought = /** @type {bigint | undefined} */ (undefined);
  #isFollowing = false;
  #isConnected = true;
  /** Counts moves, so that the answer to one that was overtaken is dropped. */
  #moves = 0;

  #followButton = button("Pause", () => (this.#isFollowing ? this.#pause() : this.follow()), { key: "f" });
  #oldestButton = button("Oldest", () => this.#seek({ seq: 0 }));
  #olderButton = button("Older", () => this.#older(), { key: "[" });
  #newerButton = button("Newer", () => this.#seek({ seq: this.#nextSeq() }), { key: "]" });
  #state = h("span", { class: "state", role: "status" });
  #summary = span("summary");
  #footer = h("footer", {}, this.#state, this.#summary);
  #seekError = h("p", { class: "error", role: "alert" });
  #where = input({
    placeholder: "Jump to 14:05, 15m ago or #42",
    "aria-label": "Jump to",
    "aria-keyshortcuts": "t",
  });

  element = div("log");
  commandsButton = button("Commands", () => this.#showCommands(), { key: "c" });

  /**
   * @param {Stream} stream
   * @param {() => HTMLElement} emptyNotice
   */
  constructor(stream, emptyNotice) {
    this.stream = stream;
    this.emptyNotice = emptyNotice;
    this.chart = new Chart(stream, (time) => this.#seek({ time }));
    this.rows = new Rows(stream.basin === CHANGES_BASIN, () => this.#pause());
    this.#run();
  }

  /** Loads the view, then keeps it current until an error stops it. */
  async #run() {
    try {
      await this.#measure(await this.stream.tail());
      fill(
        this.element,
        this.chart.element,
        this.#toolbar(),
        this.#seekError,
        this.rows.element,
        this.#footer,
      );
      const { time = "", seq = "" } = currentRoute();
      if (!this.#seekTyped(time || (seq && `#${seq}`))) this.follow();
      await watch(this.stream, this.#tail, {
        moved: (tail) => this.#moved(tail),
        connected: (isConnected) => {
          this.#isConnected = isConnected;
          this.#drawControls();
        },
      });
    } catch (error) {
      if (this.stream.signal.aborted) return;
      this.#moves++;
      fill(this.element, keyPrompt(this.stream, error, () => this.#run()) ?? problem(error));
    }
  }

  /** @param {Position} tail */
  async #measure(tail) {
    [this.#oldest] = await this.stream.read({ seq_num: 0, count: 1 });
    this.#tail = tail;
    // A record may have arrived between the two calls. The next measurement counts it.
    if (this.#oldest && this.#oldest.seq >= tail.seq) this.#oldest = undefined;
    this.chart.update(this.#oldest, tail);
  }

  /** @param {Position} tail */
  async #moved(tail) {
    if (tail.seq < this.#tail.seq) throw new Error("This stream was deleted and created again");
    await this.#measure(tail);
    await this.#catchUp();
  }

  /** Adds what is new, or shows the last page if more than a page is. */
  async #catchUp() {
    const [move, next, end] = [this.#moves, this.#nextSeq(), this.#tail.seq];
    if (!this.#isFollowing || next >= end) return;
    const added =
      end - next <= PAGE_RECORDS ? await this.stream.read({ seq_num: next, count: end - next }) : [];
    const page = added.at(-1)?.seq === end - 1 ? undefined : await pageBefore(this.stream, end);
    if (move !== this.#moves || this.#nextSeq() >= end) return;
    if (page) this.rows.show(page, "end", this.emptyNotice);
    else this.rows.extend(added);
  }

  #nextSeq() {
    return (this.rows.records.at(-1)?.seq ?? (this.#isFollowing ? -1 : this.#tail.seq - 1)) + 1;
  }

  /**
   * @param {() => Promise<LogRecord[]>} load
   * @param {"start" | "end"} edge The end of the page to scroll to.
   * @param {() => HTMLElement} whenEmpty
   */
  async #move(load, edge, whenEmpty) {
    const move = ++this.#moves;
    this.#seekError.textContent = "";
    try {
      const records = await load();
      if (move !== this.#moves) return;
      this.rows.show(records, edge, this.#oldest ? whenEmpty : this.emptyNotice);
      if (this.#isFollowing) await this.#catchUp();
      else notePosition(this.#start());
    } catch (error) {
      if (move !== this.#moves || this.stream.signal.aborted) return;
      this.rows.show([], edge, () => problem(error, () => this.#move(load, edge, whenEmpty)));
    }
    this.#drawControls();
  }

  follow() {
    [this.#isFollowing, this.#sought] = [true, undefined];
    notePosition({});
    this.#drawControls();
    this.#move(() => pageBefore(this.stream, this.#tail.seq), "end", this.emptyNotice);
  }

  #pause() {
    if (!this.#isFollowing || this.rows.records.length === 0) return;
    this.#isFollowing = false;
    this.#moves++;
    this.#drawControls();
  }

  /** @param {Start} start */
  #seek({ time, seq }) {
    [this.#isFollowing, this.#sought] = [false, time];
    const query = { ...(time === undefined ? { seq_num: seq } : { timestamp: time }), count: PAGE_RECORDS };
    const title = `No records at or after ${time === undefined ? `#${seq}` : formatTime(time)}`;
    const whenEmpty = () =>
      notice(title, `The newest is from ${formatTime(this.#tail.time)}. Go older, or follow.`);
    this.#move(() => this.stream.read(query), "start", whenEmpty);
  }

  /** Returns whether the text was a place. */
  #seekTyped(/** @type {string} */ text) {
    const seq = text.match(/^\s*#(\d{1,15})\s*$/)?.[1];
    const time = parseTime(text, this.rows.records[0]?.time ?? this.#tail.time);
    if (seq) this.#seek({ seq: Number(seq) });
    else if (time !== undefined) this.#seek({ time });
    return Boolean(seq) || time !== undefined;
  }

  #older() {
    const end = this.rows.records[0]?.seq ?? this.#tail.seq;
    [this.#isFollowing, this.#sought] = [false, undefined];
    const whenEmpty = () =>
      notice("No older records", "They have expired or were trimmed. Go to the oldest.");
    this.#move(() => pageBefore(this.stream, end), "end", whenEmpty);
  }

  /** @returns {Start} */
  #start() {
    return this.#sought === undefined
      ? { seq: this.rows.records[0]?.seq ?? this.#tail.seq }
      : { time: this.#sought };
  }

  #toolbar() {
    const submit = (/** @type {Event} */ event) => {
      event.preventDefault();
      if (!this.#seekTyped(this.#where.value)) this.#seekError.textContent = SEEK_HELP;
    };
    return div(
      "toolbar",
      h("form", { class: "joined", submit }, this.#where, h("button", {}, "Go")),
      div("joined", this.#oldestButton, this.#olderButton, this.#newerButton),
      this.#followButton,
    );
  }

  #drawControls() {
    const [first, last] = [this.rows.records[0], this.rows.records.at(-1)];
    const newer = this.#isFollowing ? 0 : Math.max(0, this.#tail.seq - this.#nextSeq());
    const isAtOldest = !this.#oldest || (first !== undefined && first.seq <= this.#oldest.seq);
    this.#oldestButton.disabled = this.#olderButton.disabled = isAtOldest;
    this.#newerButton.disabled = newer === 0;
    this.#followButton.textContent = this.#isFollowing ? "Pause" : "Follow";
    this.#followButton.disabled = this.#isFollowing && !first;

    const state = !this.#isConnected ? "Reconnecting" : this.#isFollowing ? "Live" : "Paused";
    // A screen reader announces every write.
    if (this.#state.textContent !== state) this.#state.textContent = this.#state.dataset.state = state;
    const parts = [
      first && last && `#${first.seq} to #${last.seq}`,
      count(this.#tail.seq - (this.#oldest ?? this.#tail).seq, "record"),
      newer > 0 && `${number(newer)} newer`,
    ];
    this.#summary.textContent = parts.filter(Boolean).join(" · ");
    this.chart.mark(this.#isFollowing ? undefined : (this.#sought ?? first?.time));
  }

  #showCommands() {
    const { seq, time = (this.rows.records[0] ?? this.#tail).time } = this.#start();
    const from = seq === undefined ? `${formatTime(time)} UTC` : `#${seq}`;
    showDialog(`Read from ${from}`, ...readCommands(this.stream, { seq, time }).map(commandBlock)).className =
      "wide";
  }
}
