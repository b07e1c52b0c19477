// Builds elements. A string is only ever a text node or an attribute's value, so no data can become markup.

import { codePoints, splitAtUnseen } from "./text/unseen.js";

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * A character that would not be seen, or would reorder its neighbours, is shown by its number.
 * @type {(children: Child[]) => (Node | string)[]}
 */
const present = (children) =>
  children.flatMap(
    /** @returns {Node | (Node | string)[]} */ (child) =>
      typeof child === "string"
        ? splitAtUnseen(child).flatMap((part, index) =>
            index % 2 ? span("unseen", codePoints(part)) : part || [],
          )
        : child || [],
  );

/**
 * A function among the attributes listens to the event of its name, such as `click`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/** @type {(parent: Element, ...children: Child[]) => void} */
export const fill = (parent, ...children) => parent.replaceChildren(...present(children));

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export const span = (className, ...children) => h("span", { class: className }, ...children);

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export const div = (className, ...children) => h("div", { class: className }, ...children);

/**
 * @param {string} label
 * @param {() => unknown} click
 * @param {{ key?: string, look?: "primary" | "danger" | "quiet", of?: string }} [options] `key` is the
 *   button's shortcut, and `of` names what it acts on, where several buttons have one label.
 */
export function button(label, click, { key, look, of } = {}) {
  const shortcut = key ? { "aria-keyshortcuts": key, title: `Shortcut: ${key}` } : {};
  const subject = of ? { "aria-label": `${label} ${of}` } : {};
  const element = h("button", { type: "button", class: look, ...shortcut, ...subject }, label);
  element.addEventListener("click", () => element.ariaDisabled || click());
  return element;
}

/** Unlike `disabled`, this leaves a button its focus. */
export function enable(/** @type {HTMLElement} */ button, /** @type {unknown} */ isEnabled) {
  button.ariaDisabled = isEnabled ? null : "true";
}

/** Writes only what is new, since a screen reader announces every write and a selection is lost by it. */
export function say(/** @type {HTMLElement} */ element, /** @type {string} */ text) {
  if (element.textContent !== text) fill(element, text);
}

/**
 * As `fill`, but focus moves to the new element that stands for the old: the one of the same `data-id`, label
 * or text.
 * @type {(parent: HTMLElement, ...children: Child[]) => void}
 */
export function refill(parent, ...children) {
  const nameOf = (/** @type {Element} */ element) =>
    element.getAttribute("data-id") ?? element.ariaLabel ?? element.textContent;
  const old = document.activeElement;
  const hadFocus = old && old !== parent && parent.contains(old);
  fill(parent, ...children);
  if (!hadFocus) return;
  const heir = [...parent.querySelectorAll(old.localName)].find((each) => nameOf(each) === nameOf(old));
  (heir instanceof HTMLElement ? heir : document.querySelector("main"))?.focus({ preventScroll: true });
}

/** @type {(pairs: [Child, Child][], className?: string) => HTMLElement} */
export const facts = (pairs, className = "facts") =>
  h(
    "dl",
    { class: className },
    ...pairs.map(([name, value]) => div("", h("dt", {}, name), h("dd", {}, value))),
  );

/** Makes a button that copies text. `navigator.clipboard` is missing on plain HTTP, unlike the `copy` event. */
export function copyButton(/** @type {string} */ text) {
  const copy = () => {
    const write = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", write);
    element.textContent = document.execCommand("copy") ? "Copied" : "Not copied";
    document.removeEventListener("copy", write);
    setTimeout(() => (element.textContent = "Copy"), 1500);
  };
  const element = button("Copy", copy, { look: "quiet" });
  return element;
}
