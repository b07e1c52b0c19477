// The dialogs that add, edit and delete an item.

import { addItem, deleteItem, editItem, getItem, keyAttributes, keyOf } from "../../api/dynamodb.js";
import { button, h } from "../../dom.js";
import { askFirst, showDialog, showForm } from "../../parts/dialog.js";
import { field, textarea } from "../../parts/form.js";
import { alertLine, explainInLine } from "../../parts/notice.js";
import { go } from "../../route.js";
import { formatKey, formatValue, parseItem } from "../../text/value.js";

/** @import { Table } from "../../api/dynamodb.js" */
/** @import { Item } from "../../text/value.js" */

const HINT =
  'JSON, in which numbers keep every digit. Write a set as set("a", "b"), and bytes as binary(base64). Ctrl+Enter saves.';

/** @type {(title: string, item: Item, save: (item: Item) => Promise<unknown>) => HTMLDialogElement} */
function showEditor(title, item, save) {
  const text = textarea({ rows: 14 }, formatValue({ M: item }, ""));
  const submit = async () => {
    await save(parseItem(text.value));
    go();
  };
  const dialog = showForm(title, "Save", submit, field("Item", text, HINT));
  dialog.className = "wide";
  text.setSelectionRange(0, 0);
  text.scrollTop = 0;
  return dialog;
}

export function showNewItem(/** @type {Table} */ table) {
  const blank = keyAttributes(table).map(({ name, type }) => [name, { [type]: type === "N" ? "0" : "" }]);
  showEditor("New item", Object.fromEntries(blank), (item) => addItem(table, item));
}

/**
 * Reads the item afresh, since a list may be old and an index may have only a part of it.
 * @type {(table: Table, listed: Item, signal: AbortSignal) => Promise<unknown>}
 */
export async function showItem(table, listed, signal) {
  const key = keyOf(table, listed);
  const [outcome] = await Promise.allSettled([getItem(table, key, signal)]);
  if (signal.aborted || document.querySelector("dialog")) return;
  if (outcome.status === "rejected")
    return showDialog(formatKey(key), alertLine(explainInLine(outcome.reason)));
  const item = outcome.value;
  if (!item)
    return showDialog(
      formatKey(key),
      h("p", {}, "This item has been deleted."),
      button("Refresh the list", go),
    );

  const destroy = () => deleteItem(table, key).then(() => go());
  const ask = () =>
    askFirst(
      `Delete the item ${formatKey(key)}?`,
      "Delete",
      destroy,
      `It is removed from “${table.TableName}” for good.`,
    );
  const dialog = showEditor(formatKey(key), item, (edited) => editItem(table, item, edited));
  dialog.querySelector(".actions")?.prepend(button("Delete item", ask, { look: "danger" }));
}
