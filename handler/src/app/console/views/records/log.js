// A timeline's records, with the controls that move through them and the URL that says where they are.

import { distance } from "../../api/timeline.js";
import { watch } from "../../api/watch.js";
import { button, div, enable, fill, h, refill, say, span } from "../../dom.js";
import { showDialog } from "../../parts/dialog.js";
import { attempt, input } from "../../parts/form.js";
import { alertLine, commandBlock, explain, problem } from "../../parts/notice.js";
import { currentRoute, note, routeAt } from "../../route.js";
import { count, number } from "../../text/units.js";
import { Chart } from "./chart.js";
import { fromPlace, fromTyped, inWords, toPlace } from "./place.js";
import { Rows } from "./rows.js";
import { PageWindow } from "./window.js";

/** @import { Start, Timeline } from "../../api/timeline.js" */
/** @import { Goal } from "./window.js" */
/**
 * @typedef {object} Subject What differs between a stream and a table's changes.
 * @property {Timeline} timeline
 * @property {import("./rows.js").Presenter} present
 * @property {() => HTMLElement} emptyNotice
 * @property {(start: Start) => Promise<import("../../text/commands.js").Command[]>} commands
 * @property {(error: unknown) => HTMLElement | undefined} stopped What to show for an error that it knows.
 */

/** Browsers limit how often a page may write its URL. */
const NOTE_REST_MS = 150;

export class LogView {
  /** @type {"starting" | "running" | "stopped"} */
  #phase = "starting";
  /** Why the server is out of reach, while it is. */
  #outage = /** @type {unknown} */ (undefined);
  #remark = "";
  #noting = 0;

  #followButton = button("Pause", () => (this.page.isFollowing ? this.page.hold() : this.follow()), {
    key: "f",
  });
  #oldestButton = button("Oldest", () => this.#jump({ start: { cursor: this.timeline.oldest } }));
  #olderButton = button("Older", () => this.#jump({ before: this.page.cursorAt(0) }), { key: "[" });
  #newerButton = button("Newer", () => this.#jump({ start: { cursor: this.page.end } }), { key: "]" });
  #state = h("span", { class: "state", role: "status" });
  #summary = span("summary");
  #outageLine = alertLine();
  #typingError = alertLine();
  #remarkLine = h("p", { class: "remark", "aria-live": "polite" });

  element = div("log");
  commandsButton = button("Commands", () => this.#showCommands(), { key: "c" });

  /** @param {Subject} subject */
  constructor(subject) {
    const { timeline, present, emptyNotice } = (this.subject = subject);
    this.timeline = timeline;
    this.chart = new Chart(timeline, (time) => this.#jump({ start: { time } }));
    /** @type {Rows} */
    this.rows = new Rows(timeline, present, { hold: () => this.page.hold(), moved: () => this.#noteSoon() });
    /** @type {PageWindow} */
    this.page = new PageWindow(timeline, this.rows, emptyNotice, (passingError) => {
      this.#outage = passingError ?? this.#outage;
      this.#draw();
      this.#note();
    });
    const moveWithin = (/** @type {Event} */ event) => {
      if (this.#phase !== "running") return;
      event.preventDefault();
      this.#moveToRoute();
    };
    addEventListener("place", moveWithin, { signal: timeline.signal });
    enable(this.commandsButton, false);
    this.#run();
  }

  /** Keeps the view current until an error stops it. */
  async #run() {
    const failed = (/** @type {unknown} */ error) => {
      this.#outage = error;
      if (this.#phase === "starting") refill(this.element, problem(error));
      else this.#draw();
    };
    await watch(this.timeline, { measured: () => this.#measured(), failed }).catch((error) => {
      this.#phase = "stopped";
      enable(this.commandsButton, false);
      if (!this.timeline.signal.aborted) refill(this.element, this.subject.stopped(error) ?? problem(error));
    });
  }

  async #measured() {
    this.#outage = undefined;
    this.chart.update();
    if (this.#phase === "starting") {
      this.#phase = "running";
      const lines = [this.#outageLine, this.#typingError, this.#remarkLine];
      const footer = h("footer", {}, this.#state, this.#summary);
      refill(this.element, this.chart.element, this.#toolbar(), ...lines, this.rows.element, footer);
      await this.#moveToRoute();
    } else await this.page.refresh();
    this.#draw();
  }

  #moveToRoute() {
    const { time, seq, open } = currentRoute();
    this.#remark = "";
    return this.page.moveTo({ start: fromPlace({ time, seq }, this.timeline), open: open?.split(".") });
  }

  /** @type {(goal: Goal, remark?: string) => void} */
  #jump = (goal, remark = "") => {
    this.#note();
    note(
      routeAt(goal.before ? toPlace({ cursor: goal.before }) : goal.start ? toPlace(goal.start) : {}),
      true,
    );
    this.#remark = remark;
    say(this.#typingError, "");
    this.page.moveTo(goal);
  };

  follow() {
    if (this.#phase !== "running" || this.page.isFollowing) return;
    // A row that has focus holds the view still.
    if (this.rows.hasFocus) this.#followButton.focus();
    this.#jump({});
  }

  #noteSoon() {
    clearTimeout(this.#noting);
    this.#noting = setTimeout(() => this.#note(), NOTE_REST_MS);
  }

  /** Writes the place in view to the URL. */
  #note() {
    const { page, rows } = this;
    if (page.state !== "shown" || page.isFollowing || this.timeline.signal.aborted) return;
    note(routeAt({ ...toPlace(page.start), open: rows.opened(rows.inView.first).join(".") }));
  }

  #toolbar() {
    const where = input({
      placeholder: "Jump to 14:05, 15m ago or #42",
      "aria-label": "Jump to",
      "aria-keyshortcuts": "t",
    });
    where.addEventListener("input", () => say(this.#typingError, ""));
    const jump = () => {
      const [{ records, inView }, newest] = [this.rows, this.timeline.span?.to ?? BigInt(Date.now())];
      const [first, last] = [inView.first, inView.last].map((index) => records[index]?.time ?? newest);
      const { start, remark } = fromTyped(where.value, this.timeline, first, last);
      this.#jump({ start }, remark);
    };
    const submit = (/** @type {Event} */ event) => {
      event.preventDefault();
      attempt(this.#typingError, jump);
    };
    return div(
      "toolbar",
      h("form", { class: "joined", submit }, where, h("button", {}, "Go")),
      div("joined", this.#oldestButton, this.#olderButton, this.#newerButton),
      this.#followButton,
    );
  }

  #draw() {
    if (this.#phase !== "running") return;
    const { timeline, page } = this;
    const { isFollowing, goal } = page;
    const [first, last] = [this.rows.records[0], this.rows.records.at(-1)];
    const hasPage = page.end.length > 0;
    const older = hasPage && timeline.span ? distance(timeline.oldest, page.cursorAt(0)) : 0;
    const newer =
      hasPage && !isFollowing
        ? distance(
            page.end.map((seq, log) => Math.max(seq, timeline.oldest[log])),
            timeline.tail,
          )
        : 0;
    enable(this.commandsButton, hasPage);
    enable(this.#oldestButton, older || (timeline.span && !first));
    enable(this.#olderButton, older);
    enable(this.#newerButton, newer);
    enable(this.#followButton, !isFollowing || (first && !timeline.isClosed));
    say(this.#followButton, timeline.isClosed ? "Newest" : isFollowing ? "Pause" : "Follow");

    const state = this.#outage
      ? "Reconnecting"
      : timeline.isClosed
        ? "Closed"
        : isFollowing
          ? "Live"
          : "Paused";
    say(this.#state, (this.#state.dataset.state = state));
    say(
      this.#outageLine,
      this.#outage ? `${explain(this.#outage)[0]}. What is shown may be out of date. Trying again…` : "",
    );
    const isCutShort = goal.start?.cursor && distance(goal.start.cursor, timeline.oldest) > 0;
    const gone = `The records before ${inWords({ cursor: timeline.oldest })} have expired or were trimmed.`;
    say(this.#remarkLine, isCutShort ? gone : this.#remark);
    const parts = [
      first && last && `#${timeline.label(first)} to #${timeline.label(last)}`,
      count(distance(timeline.oldest, timeline.tail), "record"),
      newer > 0 && `${number(newer)} newer`,
    ];
    say(this.#summary, parts.filter(Boolean).join(" · "));
    this.chart.mark(isFollowing ? undefined : (goal.start?.time ?? first?.time));
  }

  async #showCommands() {
    // The Streams API takes no time in the future, so such a place is given by its number.
    /** @type {Start} */
    const start =
      (this.page.start.time ?? 0n) > Date.now() ? { cursor: this.page.cursorAt(0) } : this.page.start;
    const [alert, commands] = [alertLine(), div("stack")];
    showDialog(`Read from ${inWords(start)}`, alert, commands).className = "wide";
    await attempt(alert, async () =>
      fill(commands, ...(await this.subject.commands(start)).map(commandBlock)),
    );
  }
}
