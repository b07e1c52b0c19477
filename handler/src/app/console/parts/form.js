// Forms and their controls.

import { div, h, say, span } from "../dom.js";
import { alertLine, explainInLine } from "./notice.js";

/** @import { Attributes, Child } from "../dom.js" */

/** @type {(label: string, control: HTMLElement, hint?: string) => HTMLElement} */
export function field(label, control, hint) {
  control.ariaLabel = label;
  return h("label", { class: "field" }, span("", label), control, hint && h("small", {}, hint));
}

/** Names and bodies are not prose, so nothing may correct them. */
const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

export const input = (/** @type {Attributes} */ attributes = {}) =>
  h("input", { ...VERBATIM, ...attributes });

/** @type {(attributes: Attributes, value?: string) => HTMLTextAreaElement} */
export const textarea = (attributes, value = "") =>
  Object.assign(h("textarea", { ...VERBATIM, ...attributes }), { value });

/**
 * @param {Record<string, string>} options The label of each value.
 * @param {string} [chosen]
 * @param {Attributes} [attributes]
 */
export const select = (options, chosen, attributes = {}) =>
  h(
    "select",
    attributes,
    ...Object.entries(options).map(([value, label]) =>
      h("option", { value, selected: value === chosen }, label),
    ),
  );

/** @type {(label: string, box: HTMLInputElement) => HTMLElement} */
export const check = (label, box) => h("label", { class: "check" }, box, label);

export const checkbox = (checked = false) => h("input", { type: "checkbox", checked });

/**
 * A form that shows what `submit` throws, and keeps what was typed.
 * @param {string} action
 * @param {() => unknown} submit
 * @param {Child[]} fields
 */
export function form(action, submit, ...fields) {
  const alert = alertLine();
  const element = h("form", {}, ...fields, alert, div("actions", h("button", { class: "primary" }, action)));
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  });
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    await attempt(alert, submit);
    element.ariaBusy = null;
  });
  return element;
}

/** A form of a few short fields, side by side. */
export const inlineForm = (/** @type {Parameters<typeof form>} */ ...parts) =>
  Object.assign(form(...parts), { className: "inline" });

/**
 * Does something, and shows in `alert` why if that fails.
 * @type {(alert: HTMLElement, action: () => unknown) => Promise<void>}
 */
export async function attempt(alert, action) {
  say(alert, "");
  try {
    await action();
  } catch (error) {
    say(alert, explainInLine(error));
  }
}
