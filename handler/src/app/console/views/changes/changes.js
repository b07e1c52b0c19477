// A table's stream, open or closed: its changes from all shards, its shards, and the history of one key.

import { requireRoot } from "../../api/bearer.js";
import { timelineOf } from "../../api/changes.js";
import { describeTable } from "../../api/dynamodb.js";
import { hasCode, ignoring } from "../../api/http.js";
import { repeat } from "../../api/repeat.js";
import { GONE } from "../../api/s2.js";
import { changeOf, describeStream, listShards, listStreams } from "../../api/shards.js";
import { button, div, facts, h } from "../../dom.js";
import { select } from "../../parts/form.js";
import { heading } from "../../parts/heading.js";
import { notice } from "../../parts/notice.js";
import { currentRoute, go, href, note } from "../../route.js";
import { readShardsCommand } from "../../text/commands.js";
import { presentChange } from "../records/change.js";
import { LogView } from "../records/log.js";
import { showStreamOff, showStreamOn } from "../tables/forms.js";
import { historyPane, historyRoute } from "./history.js";
import { shardsPane } from "./shards.js";

/** @import { ChangeStream } from "../../api/shards.js" */
/** @import { Route } from "../../route.js" */
/** @import { Subject } from "../records/log.js" */

/**
 * What the view is drawn from, and is drawn again for.
 * @param {string} table
 * @param {AbortSignal} signal
 */
async function survey(table, signal) {
  const [streams, description] = await Promise.all([
    Array.fromAsync(listStreams(table, signal)),
    describeTable(table, signal).catch(ignoring("ResourceNotFoundException")),
  ]);
  // A name like this stands for an S2 stream, which is under Basins.
  return { streams: table.startsWith("s2.") ? [] : streams, tableCreated: description?.CreationDateTime };
}

/** @type {(stream: ChangeStream, home: Route, signal: AbortSignal, closed: () => void) => Promise<Subject>} */
async function subjectOf(stream, home, signal, closed) {
  const isOpen = stream.StreamStatus === "ENABLED";
  return {
    timeline: await timelineOf(stream, signal),
    present: (record) => {
      const { preview, details } = presentChange(record);
      const history = () => href(historyRoute(home, stream, changeOf(record).dynamodb.Keys));
      return {
        preview,
        details: () => [...details(), h("a", { class: "link", href: history() }, "History of this key")],
      };
    },
    emptyNotice: () =>
      isOpen
        ? notice("No changes in the last 24 hours", "Write to the table, and the change appears here.")
        : notice("This stream has no changes", "None were made while it was open, or they have expired."),
    commands: async (start) => [
      readShardsCommand(stream.StreamArn, await listShards(stream.StreamArn, signal), start),
    ],
    stopped: (error) => {
      if (!hasCode(error, ...GONE, "recreated", "ResourceNotFoundException")) return undefined;
      closed();
      return div("");
    },
  };
}

/** @type {(table: string, opened: string | undefined, tableCreated: number | undefined) => HTMLElement} */
function whyNoStream(table, opened, tableCreated) {
  if (opened) {
    const newest = h(
      "a",
      { class: "link", href: href({ section: "changes", table }) },
      "Go to the table's newest stream",
    );
    return notice("This stream is gone", "A closed stream is kept for 24 hours.", newest);
  }
  if (!tableCreated) {
    return notice(
      "No such table",
      `There is no table “${table}”, and no stream of one. Pick another from the list.`,
    );
  }
  const turnOn = button("Turn it on", () => showStreamOn(table), { look: "primary" });
  return notice(
    "This table has no stream",
    "Changes are recorded from the moment that it is turned on.",
    turnOn,
  );
}

/** @type {(route: Route, signal: AbortSignal) => Promise<HTMLElement>} */
export async function changesView(route, signal) {
  const { table, opened, tab } = route;
  if (!table) {
    await requireRoot(signal);
    const text = "A table's stream records each change to its items. Open one from the list to follow them.";
    return notice(
      "Pick a table",
      text,
      h("a", { class: "link", href: "#tables" }, "Create a table, or turn its stream on"),
    );
  }
  const state = await survey(table, signal);
  const { streams, tableCreated } = state;
  const listed = opened ? streams.find(({ StreamLabel }) => StreamLabel === opened) : streams.at(0);
  const stream = listed && (await describeStream(listed.StreamArn, signal));
  const isOpen = stream?.StreamStatus === "ENABLED";

  /** The user stays with the stream that they were looking at, even if the table has a newer one by now. */
  const redraw = () => {
    note({ ...currentRoute(), opened: stream?.StreamLabel ?? opened });
    go();
  };
  const redrawIfChanged = async () => {
    if (JSON.stringify(await survey(table, signal)) !== JSON.stringify(state)) redraw();
  };

  /** @type {Route[]} */
  const [section, home] = [{ section: "changes" }, { section: "changes", table, opened }];
  if (!stream) {
    repeat(signal, redrawIfChanged);
    return div("view", heading({ name: table, parent: section }), whyNoStream(table, opened, tableCreated));
  }

  const isOfThisTable = tableCreated !== undefined && tableCreated <= stream.CreationRequestDateTime;
  const status = isOpen ? "open" : `closed: ${isOfThisTable ? "it was turned off" : "its table was deleted"}`;
  const labels = streams.map(({ StreamLabel: label }, index) => [
    label,
    `${label.replace("T", " ")}${index ? "" : " (newest)"}`,
  ]);
  const picker = select(Object.fromEntries(labels), stream.StreamLabel, { "aria-label": "Stream" });
  picker.addEventListener("change", () => go({ ...home, opened: picker.value, tab }));

  const subject = await subjectOf(stream, home, signal, redraw);
  const log = tab === "shards" || tab === "history" ? undefined : new LogView(subject);
  if (isOpen && !log) await subject.timeline.measure();
  const pane = log
    ? [log.element]
    : tab === "history"
      ? historyPane(stream, subject, home, route)
      : await shardsPane(stream, home, signal);
  // An open stream is watched over S2, which spends none of the faults that test mode holds for a consumer.
  if (!isOpen) repeat(signal, redrawIfChanged);
  else if (!log) repeat(signal, () => subject.timeline.measure().catch(subject.stopped));
  return div(
    "view",
    heading({
      name: table,
      parent: section,
      about: facts([
        ["Stream", status],
        ["Opened", `${stream.StreamLabel.replace("T", " ")} UTC`],
        ["Holds", stream.StreamViewType],
      ]),
      actions: [streams.length > 1 && picker, log?.commandsButton],
      tabs: {
        Changes: home,
        Shards: { ...home, tab: "shards" },
        "Key history": { ...home, tab: "history" },
        ...(tableCreated ? { Items: { section: "tables", table } } : {}),
      },
      tools: [
        isOpen && button("Turn off", () => showStreamOff(table), { look: "danger" }),
        !isOpen &&
          listed === streams[0] &&
          tableCreated !== undefined &&
          button("Start a new stream", () => showStreamOn(table), { look: "quiet" }),
      ],
    }),
    ...pane,
  );
}
