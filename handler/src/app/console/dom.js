// Builds elements. A string is only ever a text node or an attribute's value, so no data can become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** @type {(children: Child[]) => (Node | string)[]} */
const present = (children) => children.flatMap((child) => child || []);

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
 * @param {{ key?: string, primary?: boolean }} [options] `key` is the button's shortcut.
 */
export function button(label, click, { key, primary } = {}) {
  const shortcut = key ? { "aria-keyshortcuts": key, title: `Shortcut: ${key}` } : {};
  return h(
    "button",
    { type: "button", class: primary && "primary", click: () => click(), ...shortcut },
    label,
  );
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
  const element = button("Copy", () => {
    const write = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", write);
    element.textContent = document.execCommand("copy") ? "Copied" : "Not copied";
    document.removeEventListener("copy", write);
    setTimeout(() => (element.textContent = "Copy"), 1500);
  });
  return element;
}
