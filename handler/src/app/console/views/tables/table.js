// A table: its keys, and under them its items or a PartiQL statement.

import { describeTable, keyAttributes } from "../../api/dynamodb.js";
import { requireRoot } from "../../api/bearer.js";
import { button, div, facts } from "../../dom.js";
import { heading } from "../../parts/heading.js";
import { commandBlock, notice } from "../../parts/notice.js";
import { createTableCommand } from "../../text/commands.js";
import { showNewItem } from "./editor.js";
import { KEY_TYPES, showDeleteTable, showNewTable } from "./forms.js";
import { itemsPane } from "./items.js";
import { partiqlPane } from "./partiql.js";

/** @import { Route } from "../../route.js" */

/** @type {(route: Route, signal: AbortSignal) => Promise<HTMLElement>} */
export async function tableView(route, signal) {
  const { table: name, tab } = route;
  if (!name) {
    await requireRoot(signal);
    return notice(
      "Pick a table",
      "A table holds items, each under a key. Open one from the list, or make one.",
      button("Create a table", showNewTable, { look: "primary" }),
      commandBlock(createTableCommand()),
    );
  }
  const table = await describeTable(name, signal);
  const { StreamEnabled, StreamViewType } = table.StreamSpecification ?? {};
  /** @type {[string, string][]} */
  const keys = keyAttributes(table).map(({ name, type, isSort }) => [
    isSort ? "Sort key" : "Partition key",
    `${name} (${KEY_TYPES[type]})`,
  ]);
  /** @type {Route} */
  const home = { section: "tables", table: name };
  return div(
    "view",
    heading({
      name,
      parent: { section: "tables" },
      about: facts([...keys, ["Stream", StreamEnabled ? StreamViewType : "off"]]),
      actions: [button("Add item", () => showNewItem(table), { key: "a", look: "primary" })],
      tabs: {
        Items: home,
        PartiQL: { ...home, tab: "partiql" },
        Changes: { section: "changes", table: name },
      },
      tools: [button("Delete table", () => showDeleteTable(name), { look: "danger" })],
    }),
    ...(await (tab === "partiql" ? partiqlPane : itemsPane)(table, route, signal)),
  );
}
