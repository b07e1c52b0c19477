// A table: its keys, and its changes, which are read over S2 since only that API can wait for the next one.

import { countShards, describeTable } from "../api/dynamodb.js";
import { CHANGES_BASIN, Stream } from "../api/s2.js";
import { div, h } from "../dom.js";
import { href } from "../route.js";
import { createTableCommand, enableStreamCommand } from "../text/commands.js";
import { heading } from "./heading.js";
import { LogView } from "./log.js";
import { commandBlock, notice } from "./notice.js";

export const tablesView = () =>
  notice(
    "Pick a table",
    "Open one from the list to follow its changes. Tables are made with the DynamoDB API.",
    commandBlock(createTableCommand()),
  );

/** @type {(name: string, shard: number, signal: AbortSignal) => Promise<HTMLElement>} */
export async function tableView(name, shard, signal) {
  const table = await describeTable(name, signal);
  /** @type {[string, string][]} */
  const settings = table.KeySchema.map(({ AttributeName, KeyType }) => {
    const definition = table.AttributeDefinitions.find((entry) => entry.AttributeName === AttributeName);
    return [
      KeyType === "HASH" ? "Partition key" : "Sort key",
      `${AttributeName} (${definition?.AttributeType})`,
    ];
  });
  settings.push(["Stream", table.StreamSpecification?.StreamViewType ?? "off"]);

  if (!table.StreamSpecification?.StreamEnabled || !table.LatestStreamArn) {
    const text = "Changes are recorded from the moment that its stream is turned on.";
    const off = notice("This table has no stream", text, commandBlock(enableStreamCommand(name)));
    return div("view", heading(name, { section: "tables" }, settings), off);
  }

  const shards = await countShards(table.LatestStreamArn, signal);
  const change = () => (location.hash = href({ section: "tables", table: name, shard: picker.value }));
  const option = (/** @type {unknown} */ _, /** @type {number} */ index) =>
    h("option", { value: index, selected: index === shard }, `Shard ${index}`);
  /** @type {HTMLSelectElement} */
  const picker = h("select", { "aria-label": "Shard", change }, ...Array.from({ length: shards }, option));
  const stream = new Stream(CHANGES_BASIN, shards > 1 ? `${name}/${shard}` : name, signal);
  const log = new LogView(stream, () =>
    notice("No changes", "Write to the table, and the change appears here."),
  );
  return div(
    "view",
    heading(name, { section: "tables" }, settings, shards > 1 && picker, log.commandsButton),
    log.element,
  );
}
