// Modal dialogs, and the forms in them.

import { button, h } from "../dom.js";
import { form } from "./form.js";

/** @import { Child } from "../dom.js" */

/** @type {(title: string, ...content: Child[]) => HTMLDialogElement} */
export function showDialog(title, ...content) {
  const close = () => {
    dialog.remove();
    // What opened the dialog may have gone, as the row of something that was deleted has.
    if (document.activeElement === document.body) document.querySelector("main")?.focus();
  };
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title, close },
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

/** @type {(title: string, action: string, submit: () => Promise<unknown>, ...fields: Child[]) => HTMLDialogElement} */
export function showForm(title, action, submit, ...fields) {
  const submitAndClose = () => submit().then(() => dialog.close());
  const dialog = showDialog(title, form(action, submitAndClose, ...fields));
  /** @type {HTMLElement | null} */ (dialog.querySelector("input, textarea, select"))?.focus();
  return dialog;
}

/**
 * Asks before something is destroyed. Focus starts on Close, so that a stray Enter destroys nothing.
 * @param {string} question It names what is destroyed.
 * @param {string} action
 * @param {() => Promise<unknown>} destroy
 * @param {string} consequence
 * @param {Child[]} more
 */
export function askFirst(question, action, destroy, consequence, ...more) {
  const dialog = showForm(question, action, destroy, h("p", {}, consequence), ...more);
  dialog.role = "alertdialog";
  dialog.querySelector(".primary")?.classList.add("danger");
}
