// Shortcuts and arrow keys. An element claims a shortcut with `aria-keyshortcuts`.

export function listenForShortcuts() {
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
    if (event.key === "Escape" && !document.querySelector("dialog")) {
      document.querySelector("main")?.focus();
    }
    const isChord = event.metaKey || (event.ctrlKey && !event.altKey);
    if (isTyping || isChord || document.querySelector("dialog")) return;
    const owner = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
    if (!(owner instanceof HTMLElement)) return;
    event.preventDefault();
    if (owner.matches("button, a")) owner.click();
    else owner.focus();
    if (owner instanceof HTMLInputElement) owner.select();
  });
}

/**
 * Makes a list one stop for Tab, within which arrows, Home and End move. Its items need `tabindex="-1"`.
 * @param {HTMLElement} list
 * @param {string} selector Picks the items.
 * @param {() => HTMLElement | undefined} [entry] The item to enter at, if not the current or the first one.
 */
export function arrowKeys(list, selector, entry) {
  const items = () => /** @type {HTMLElement[]} */ ([...list.querySelectorAll(selector)]);
  // The list itself takes focus only to pass it on, and steps aside while an item has it.
  list.tabIndex = 0;
  list.addEventListener("focusin", (event) => {
    list.tabIndex = -1;
    if (event.target !== list || !list.matches(":focus-visible")) return;
    (entry?.() ?? items().find((item) => item.ariaCurrent) ?? items()[0])?.focus();
  });
  list.addEventListener("focusout", () => (list.tabIndex = 0));
  list.addEventListener("keydown", (event) => {
    const all = items();
    const at = all.findIndex((item) => item === event.target);
    /** @type {Record<string, number | undefined>} */
    const moves = { Home: 0, End: all.length - 1 };
    for (const key of ["ArrowDown", "ArrowRight", "j"]) moves[key] = at + 1;
    for (const key of ["ArrowUp", "ArrowLeft", "k"]) moves[key] = at - 1;
    const to = moves[event.key];
    if (at < 0 || to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    all[to]?.focus();
  });
}
