// The list of keyboard shortcuts.

import { facts, h, span } from "../dom.js";
import { showDialog } from "../parts/dialog.js";

const SHORTCUTS = [
  ["/", "Search the list"],
  ["n", "New basin, stream, table, token or key"],
  ["j", "Go to the records"],
  ["↑ ↓", "Move in a list or the chart"],
  ["Enter", "Open what has focus"],
  ["f", "Follow or pause"],
  ["t", "Jump to a time"],
  ["[ ]", "Older and newer records"],
  ["+ -", "Zoom the chart in and out"],
  ["a", "Append a record, or add an item"],
  ["s", "Search the records"],
  ["c", "Show the commands"],
  ["Esc", "Leave a field, a list or a dialog"],
];

export function showShortcuts() {
  const keys = (/** @type {string} */ names) => span("", ...names.split(" ").map((key) => h("kbd", {}, key)));
  showDialog(
    "Keyboard shortcuts",
    facts(
      SHORTCUTS.map(([names, effect]) => [keys(names), effect]),
      "shortcuts",
    ),
  );
}
