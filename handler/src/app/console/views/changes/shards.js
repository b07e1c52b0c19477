// A stream's lineage, and beside it what test mode can do to the stream's consumers.

import { listShards } from "../../api/shards.js";
import { addFault, advanceClock, clearFaults, closeShards, pendingFaults } from "../../api/testing.js";
import { button, div, h } from "../../dom.js";
import { askFirst, showForm } from "../../parts/dialog.js";
import { attempt, field, input, select } from "../../parts/form.js";
import { live } from "../../parts/live.js";
import { alertLine } from "../../parts/notice.js";
import { count, parseDuration } from "../../text/units.js";
import { lineage } from "./lineage.js";

/** @import { ChangeStream } from "../../api/shards.js" */
/** @import { Fault } from "../../api/testing.js" */
/** @import { Child } from "../../dom.js" */
/** @import { Route } from "../../route.js" */

const DELAY_MS = 5000;
const FAULTS = {
  throttle: "It is throttled",
  internal_error: "It fails with status 500",
  expired_iterator: "Its iterator has expired",
  trimmed: "Its records are trimmed",
  empty_page: "It gets an empty page",
  delay: `It takes ${DELAY_MS / 1000} seconds`,
};

/** @type {(table: string, done: () => unknown) => void} */
function showNewFault(table, done) {
  const [fault, times] = [
    select(FAULTS),
    input({ type: "number", min: 1, max: 1_000_000, value: 1, required: true }),
  ];
  const add = () => {
    const delay_ms = fault.value === "delay" ? DELAY_MS : undefined;
    return addFault({
      operation: "GetRecords",
      fault: fault.value,
      times: times.valueAsNumber,
      table,
      delay_ms,
    }).then(done);
  };
  showForm(
    "Make GetRecords go wrong",
    "Add",
    add,
    field("Fault", fault),
    field("Times", times, "How many of the next calls on this table's stream it hits."),
  );
}

function showAdvance(/** @type {() => unknown} */ done) {
  const by = input({ required: true, value: "4 hours" });
  const advance = async () => {
    const ms = parseDuration(by.value);
    if (!ms) throw new Error("Write a duration like 20 minutes or 4 hours");
    await advanceClock(ms).then(done);
  };
  const loss =
    "It cannot go back. In every table and stream, the changes, records and items that are due by then expire for good.";
  askFirst(
    "Move the server's clock on?",
    "Move",
    advance,
    loss,
    field("By", by, "Iterators expire after 15 minutes, and changes after 24 hours."),
  );
}

/**
 * @param {string} table
 * @param {boolean} isOpen
 * @param {Fault[]} faults
 * @param {(action: () => Promise<unknown>) => unknown} act
 * @param {() => unknown} refresh
 * @returns {Child[]}
 */
function testActions(table, isOpen, faults, act, refresh) {
  /** @type {(label: string, click: () => unknown, effect: string) => HTMLElement} */
  const action = (label, click, effect) => div("action", button(label, click), h("small", {}, effect));
  const pending = faults.map(({ operation, fault, times, table }) =>
    h("li", {}, `${fault} on ${operation}${table ? ` of ${table}` : ""}, ${count(times, "time")}`),
  );
  return [
    isOpen &&
      action(
        "Roll",
        () => act(() => closeShards(table, "roll")),
        "Closes each open shard, and gives it one child.",
      ),
    isOpen &&
      action(
        "Split",
        () => act(() => closeShards(table, "split")),
        "Gives each two children, which share its keys.",
      ),
    action(
      "Move the clock",
      () => showAdvance(refresh),
      "Lets shards roll, and iterators and changes expire.",
    ),
    action("Add a fault", () => showNewFault(table, refresh), "Makes a consumer's next GetRecords go wrong."),
    pending.length > 0 && h("ul", { "aria-label": "Pending faults" }, ...pending),
    pending.length > 0 && button("Clear all faults", () => act(clearFaults)),
  ];
}

/** @type {(stream: ChangeStream, home: Route, signal: AbortSignal) => Promise<HTMLElement[]>} */
export async function shardsPane({ StreamArn, TableName }, home, signal) {
  const alert = alertLine();
  const act = (/** @type {() => Promise<unknown>} */ action) =>
    attempt(alert, () => action().then(pane.refresh));
  /** @type {ReturnType<typeof live>} */
  const pane = live(
    signal,
    () => Promise.all([listShards(StreamArn, signal), pendingFaults(signal)]),
    ([shards, faults]) => {
      const isOpen = shards.some(({ end }) => end === undefined);
      const actions = faults
        ? testActions(TableName, isOpen, faults, act, pane.refresh)
        : [
            h(
              "p",
              { class: "muted" },
              "To roll and split shards, move the clock and cause faults from here, start the server with --test-mode (the setting test_mode).",
            ),
          ];
      const panel = h(
        "section",
        { class: "panel", "aria-label": "Test mode" },
        h("h2", {}, "Test mode"),
        ...actions,
        alert,
      );
      return [div("with-panel", lineage(shards, home), panel)];
    },
  );
  await pane.loaded;
  return [div("body", pane.element)];
}
