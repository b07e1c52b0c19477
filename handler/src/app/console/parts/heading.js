// The top of a view: where it is, its name, its settings, its buttons and its tabs.

import { div, h } from "../dom.js";
import { SECTIONS, currentRoute, href } from "../route.js";

/** @import { Child } from "../dom.js" */
/** @import { Route } from "../route.js" */

/**
 * @param {object} parts
 * @param {string} parts.name
 * @param {Route} [parts.parent]
 * @param {Child} [parts.about] Settings, or a line on what the view is for.
 * @param {Child[]} [parts.actions]
 * @param {Record<string, Route>} [parts.tabs] By their labels.
 * @param {Child[]} [parts.tools] The actions that are seldom needed.
 */
export function heading({ name, parent, about, actions = [], tabs = {}, tools = [] }) {
  const up = parent && h("a", { href: href(parent) }, parent.basin ?? SECTIONS[parent.section]);
  const { section, tab } = currentRoute();
  const links = Object.entries(tabs).map(([label, route]) => {
    const isCurrent = route.section === section && route.tab === tab;
    const shortcut = route.tab === "search" && "s";
    return h(
      "a",
      { href: href(route), "aria-current": isCurrent && "page", "aria-keyshortcuts": shortcut },
      label,
    );
  });
  return h(
    "header",
    { class: "heading" },
    div("top", div("title", up, h("h1", { title: name }, name)), div("actions", ...actions)),
    about,
    links.length > 0 &&
      div("strip", h("nav", { class: "tabs", "aria-label": "Views" }, ...links), div("tools", ...tools)),
  );
}
