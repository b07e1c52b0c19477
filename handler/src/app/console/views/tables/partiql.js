// Runs a PartiQL statement. The URL holds it, but opening a link runs it only if it is a SELECT.

import { execute, keyAttributes } from "../../api/dynamodb.js";
import { button, copyButton, div, h, refill, span } from "../../dom.js";
import { askFirst, showDialog } from "../../parts/dialog.js";
import { attempt, field, form, textarea } from "../../parts/form.js";
import { alertLine, notice } from "../../parts/notice.js";
import { href, note } from "../../route.js";
import { formatDate } from "../../text/time.js";
import { count } from "../../text/units.js";
import { formatValue } from "../../text/value.js";
import { itemGrid } from "./item-grid.js";

/** @import { Table } from "../../api/dynamodb.js" */
/** @import { Route } from "../../route.js" */
/** @import { Item } from "../../text/value.js" */

/** These go by the first word alone, so a statement that starts with a comment counts as one that destroys. */
const isSelect = (/** @type {string} */ statement) => /^\s*select\b/i.test(statement);
const isInsert = (/** @type {string} */ statement) => /^\s*insert\b/i.test(statement);

function showWhole(/** @type {Item} */ item) {
  const text = formatValue({ M: item }, "");
  showDialog("Result", h("pre", {}, text), copyButton(text)).className = "wide";
}

/** @type {(table: Table, route: Route, signal: AbortSignal) => Promise<HTMLElement[]>} */
export async function partiqlPane(table, route, signal) {
  const text = textarea({ rows: 3, required: true }, route.statement ?? `SELECT * FROM "${table.TableName}"`);
  const [alert, results] = [alertLine(), div("body")];
  const first = keyAttributes(table).map(({ name }) => name);

  /** @type {(statement: string, NextToken?: string) => Promise<void>} */
  const read = async (statement, NextToken) => {
    const { Items = [], NextToken: next } = await execute(statement, { NextToken, signal });
    const empty = next
      ? notice("No items on this page", "More of the table is still to be read. Go on to the next page.")
      : notice(NextToken ? "No more items" : "No items match", "Change the statement, and run it again.");
    const total = `${count(Items.length, "item")}${NextToken || next ? " on this page" : ""}`;
    const footer = h(
      "footer",
      { class: "pager" },
      span("muted", `${total}, as of ${formatDate(Date.now())} UTC`),
      next && button("Next page", () => attempt(alert, () => read(statement, next)), { look: "quiet" }),
    );
    refill(results, Items.length ? itemGrid(Items, first, showWhole) : empty, alert, footer);
  };

  const write = async (/** @type {string} */ statement) => {
    const { Items = [] } = await execute(statement);
    const done = h("p", { role: "status" }, `The statement ran at ${formatDate(Date.now())} UTC.`);
    refill(results, done, Items.length > 0 && itemGrid(Items, first, showWhole));
  };

  const run = async () => {
    const statement = text.value;
    const wanted = { ...route, statement };
    note(wanted, href(wanted) !== location.hash);
    // What is there answers another statement.
    refill(results);
    if (isSelect(statement)) return read(statement);
    if (isInsert(statement)) return write(statement);
    const loss = "It may change or delete an item for good.";
    askFirst("Run this statement?", "Run", () => write(statement), loss, h("pre", {}, statement));
  };

  const element = form(
    "Run",
    run,
    field("Statement", text, "SELECT, INSERT, UPDATE or DELETE. Ctrl+Enter runs it."),
  );
  element.className = "statement";
  const { statement } = route;
  if (statement && isSelect(statement)) {
    refill(results, alert);
    await attempt(alert, () => read(statement));
  } else
    refill(
      results,
      notice("Run a statement", `Such as SELECT * FROM "${table.TableName}" WHERE total > 100.`),
    );
  return [element, results];
}
