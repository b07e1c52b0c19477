// The top of a view: where it is, its name, its settings and its buttons.

import { div, facts, h } from "../dom.js";
import { href } from "../route.js";
import { duration } from "../text/units.js";

/** @import { Child } from "../dom.js" */

/**
 * @param {string} name
 * @param {import("../route.js").Route} parent
 * @param {[string, string][]} settings
 * @param {Child[]} actions
 */
export function heading(name, parent, settings, ...actions) {
  const up = h(
    "a",
    { href: href(parent) },
    parent.basin ?? (parent.section === "tables" ? "Tables" : "Basins"),
  );
  return h(
    "header",
    { class: "heading" },
    div("title", up, h("h1", { title: name }, name)),
    div("actions", ...actions),
    facts(settings),
  );
}

/**
 * A stream's settings. A basin's defaults may leave some unset, and those get the built-in value.
 * @param {import("../api/s2.js").StreamConfig} config
 * @returns {[string, string][]}
 */
export function streamSettings({ retention_policy, timestamping, delete_on_empty, storage_class }) {
  const { age } = retention_policy ?? { age: 7 * 86_400 };
  const emptySecs = delete_on_empty?.min_age_secs;
  return [
    ["Retention", age ? duration(age * 1000) : "forever"],
    ["Timestamps", `${timestamping?.mode ?? "client-prefer"}${timestamping?.uncapped ? ", uncapped" : ""}`],
    ["Delete when empty", emptySecs ? `after ${duration(emptySecs * 1000)}` : "never"],
    ["Storage class", storage_class ?? "express"],
  ];
}
