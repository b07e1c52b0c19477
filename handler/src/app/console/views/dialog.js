// Modal dialogs, and the forms in them.

import { button, div, facts, h, span } from "../dom.js";
import { explain } from "./notice.js";

/** @import { Attributes, Child } from "../dom.js" */

/** @type {(title: string, ...content: Child[]) => HTMLDialogElement} */
export function showDialog(title, ...content) {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title, close: () => dialog.remove() },
    h(
      "header",
      {},
      h("h2", {}, title),
      button("Close", () => dialog.close()),
    ),
    ...content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @type {(label: string, control: HTMLElement, hint?: string) => HTMLElement} */
export function field(label, control, hint) {
  control.ariaLabel = label;
  return h("label", { class: "field" }, span("", label), control, hint && h("small", {}, hint));
}

/** Names and bodies are not prose, so nothing may correct them. */
export const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

export const input = (/** @type {Attributes} */ attributes = {}) =>
  h("input", { ...VERBATIM, ...attributes });

/**
 * A form that shows what `submit` throws, and keeps what was typed.
 * @param {string} action
 * @param {() => Promise<void>} submit
 * @param {Child[]} fields
 */
export function form(action, submit, ...fields) {
  const alert = h("p", { class: "error", role: "alert" });
  const element = h("form", {}, ...fields, alert, div("actions", h("button", { class: "primary" }, action)));
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  });
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    [element.ariaBusy, alert.textContent] = ["true", ""];
    await submit().catch((error) => (alert.textContent = explain(error).join(". ")));
    element.ariaBusy = null;
  });
  return element;
}

/** @type {(title: string, action: string, submit: () => Promise<void>, ...fields: Child[]) => HTMLDialogElement} */
export function showForm(title, action, submit, ...fields) {
  const submitAndClose = () => submit().then(() => dialog.close());
  const dialog = showDialog(title, form(action, submitAndClose, ...fields));
  /** @type {HTMLElement | null} */ (dialog.querySelector("input, textarea"))?.focus();
  return dialog;
}

const SHORTCUTS = [
  ["/", "Search the list"],
  ["n", "New basin or stream"],
  ["j", "Go to the records"],
  ["↑ ↓", "Move in a list or the chart"],
  ["Enter", "Open what has focus"],
  ["f", "Follow or pause"],
  ["t", "Jump to a time"],
  ["[ ]", "Older and newer records"],
  ["+ -", "Zoom the chart in and out"],
  ["a", "Append a record"],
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
