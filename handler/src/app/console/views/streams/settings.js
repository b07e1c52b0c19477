// A stream's settings in words, and a retention from words.

import { duration, parseDuration } from "../../text/units.js";

/** @import { Retention, StreamConfig } from "../../api/s2.js" */

export function formatRetention(/** @type {StreamConfig} */ { retention_policy }) {
  const { age } = retention_policy ?? { age: 7 * 86_400 };
  return age ? duration(age * 1000) : "forever";
}

/** @returns {Retention} */
export function parseRetention(/** @type {string} */ text) {
  if (text.trim().toLowerCase() === "forever") return { infinite: {} };
  const ageMs = parseDuration(text);
  if (!ageMs) throw new Error("Write the retention like 90 minutes, 7 days or forever");
  return { age: ageMs / 1000 };
}

/**
 * A basin's defaults may leave some unset, and those get the built-in value.
 * @type {(config: StreamConfig) => [string, string][]}
 */
export function streamSettings(config) {
  const { timestamping, delete_on_empty, storage_class } = config;
  const emptySecs = delete_on_empty?.min_age_secs;
  return [
    ["Retention", formatRetention(config)],
    ["Timestamps", `${timestamping?.mode ?? "client-prefer"}${timestamping?.uncapped ? ", uncapped" : ""}`],
    ["Delete when empty", emptySecs ? `after ${duration(emptySecs * 1000)}` : "never"],
    ["Storage class", storage_class ?? "express"],
  ];
}
