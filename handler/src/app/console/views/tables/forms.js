// The forms that make and delete a table, and turn its stream on and off.

import { createTable, deleteTable, setStream } from "../../api/dynamodb.js";
import { div } from "../../dom.js";
import { askFirst, showForm } from "../../parts/dialog.js";
import { field, input, select } from "../../parts/form.js";
import { go } from "../../route.js";

export const KEY_TYPES = /** @type {Record<string, string>} */ ({ S: "string", N: "number", B: "binary" });

const VIEW_TYPES = {
  NEW_AND_OLD_IMAGES: "The item before and after each change",
  NEW_IMAGE: "The item after each change",
  OLD_IMAGE: "The item before each change",
  KEYS_ONLY: "Only the key of each change",
};

export function showNewTable() {
  const name = input({ required: true });
  const keys = [
    {
      label: "Partition key",
      name: input({ required: true, placeholder: "id" }),
      type: select(KEY_TYPES),
      isSort: false,
    },
    { label: "Sort key", name: input({ placeholder: "None" }), type: select(KEY_TYPES), isSort: true },
  ];
  const viewType = select({ ...VIEW_TYPES, "": "No stream" });
  const create = async () => {
    const key = keys.map(({ name, type, isSort }) => ({ name: name.value, type: type.value, isSort }));
    await createTable(
      name.value,
      key.filter(({ name }) => name),
      viewType.value,
    );
    go({ section: "tables", table: name.value });
  };
  showForm(
    "New table",
    "Create",
    create,
    field("Name", name, "3 to 255 letters, digits, dots, hyphens and underscores."),
    ...keys.map(({ label, name, type }) => div("beside", field(label, name), field(`${label} type`, type))),
    field("Stream", viewType, "A stream records the table's changes, and keeps them for 24 hours."),
  );
}

export function showDeleteTable(/** @type {string} */ table) {
  const destroy = () => deleteTable(table).then(() => go({ section: "tables" }));
  const loss = "All its items are lost for good. Its stream closes, and stays under Changes for 24 hours.";
  askFirst(`Delete the table “${table}”?`, "Delete", destroy, loss);
}

export function showStreamOn(/** @type {string} */ table) {
  const viewType = select(VIEW_TYPES);
  const turnOn = () => setStream(table, viewType.value).then(() => go({ section: "changes", table }));
  showForm(
    "Turn the stream on",
    "Turn on",
    turnOn,
    field("Stream", viewType, "Changes are recorded from now on."),
  );
}

export function showStreamOff(/** @type {string} */ table) {
  const turnOff = () => setStream(table).then(() => go());
  const loss =
    "Changes are no longer recorded, and consumers come to its end. It cannot be opened again, and goes after 24 hours.";
  askFirst(`Turn off the stream of “${table}”?`, "Turn off", turnOff, loss);
}
