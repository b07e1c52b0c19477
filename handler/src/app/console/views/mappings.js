// Event source mappings: how each is doing, and pausing and resuming it.

import { enableMapping, listMappings } from "../api/mappings.js";
import { button, div, facts, h, span } from "../dom.js";
import { attempt } from "../parts/form.js";
import { heading } from "../parts/heading.js";
import { live } from "../parts/live.js";
import { alertLine, commandBlock, notice } from "../parts/notice.js";
import { href } from "../route.js";
import { createMappingCommand } from "../text/commands.js";
import { duration, number, roughDuration } from "../text/units.js";

/** @import { Mapping } from "../api/mappings.js" */
/** @import { Child } from "../dom.js" */
/** @import { Route } from "../route.js" */

const functionOf = (/** @type {Mapping} */ { FunctionArn }) => FunctionArn.replace(/^.*?:function:/, "");

function sourceLink(/** @type {Mapping} */ { EventSourceArn }) {
  const [, table, , opened] = EventSourceArn.split("/");
  const [, basin, escaped] = table.match(/^s2\.([^.]+)\.(.*)$/) ?? [];
  const stream = basin && decodeURIComponent(escaped.replaceAll(".", "/").replaceAll("_", "%"));
  const link = href(basin ? { section: "basins", basin, stream } : { section: "changes", table, opened });
  return h("a", { class: "link", href: link }, basin ? `${basin}/${stream}` : table);
}

/** @type {(mapping: Mapping) => [string, Child][]} */
function progress({ figures, LastProcessingResult }) {
  const { lag_seconds: lag, invocations_total, errors_total, abandoned_batches_total } = figures;
  const figure = (/** @type {number | undefined} */ value) =>
    value === undefined ? "unknown" : number(value);
  const result = LastProcessingResult.replace(/; \d+ s behind$/, "");
  return [
    ["Lag", lag === undefined ? "unknown" : lag ? roughDuration(lag * 1000) : "none"],
    ["Invocations", figure(invocations_total)],
    ["Errors", figure(errors_total)],
    ["Batches given up", figure(abandoned_batches_total)],
    result.startsWith("PROBLEM: ")
      ? ["Last error", span("error", result.slice("PROBLEM: ".length))]
      : ["Last result", result],
  ];
}

/** @type {(mapping: Mapping) => [string, Child][]} */
function rules(mapping) {
  const {
    MaximumRetryAttempts: retries,
    MaximumRecordAgeInSeconds: age,
    MaximumBatchingWindowInSeconds: window,
  } = mapping;
  const patterns = mapping.FilterCriteria?.Filters.map(({ Pattern }) => h("pre", {}, Pattern));
  return [
    ["UUID", mapping.UUID],
    ["Source", mapping.EventSourceArn],
    ["Starting position", mapping.StartingPosition],
    ["Batch size", number(mapping.BatchSize)],
    ["Batching window", window ? duration(window * 1000) : "none"],
    ["Invocations at once", number(mapping.ParallelizationFactor)],
    ["Retries", retries < 0 ? "no limit" : number(retries)],
    ["Oldest record", age < 0 ? "no limit" : duration(age * 1000)],
    ["Batches given up go to", mapping.DestinationConfig.OnFailure.Destination ?? "the server's log"],
    ["Filters", patterns ? div("", ...patterns) : "none"],
  ];
}

/** @type {(mapping: Mapping, isAlone: boolean, toggle: () => unknown) => HTMLElement} */
function card(mapping, isAlone, toggle) {
  const [name, isEnabled] = [functionOf(mapping), mapping.State === "Enabled"];
  const isFailing = mapping.LastProcessingResult.startsWith("PROBLEM");
  const state = !isEnabled ? "Paused" : isFailing ? "Failing" : "Enabled";
  const switcher = button(isEnabled ? "Pause" : "Resume", toggle);
  switcher.dataset.id = mapping.UUID;
  const link = h("a", { class: "link", href: href({ section: "mappings", mapping: mapping.UUID }) }, name);
  return h(
    "section",
    { class: "panel mapping", "aria-label": name },
    h(
      "header",
      {},
      h("h2", {}, sourceLink(mapping), " → ", link),
      h("span", { class: "state", "data-state": state }, state),
      switcher,
    ),
    facts(progress(mapping)),
    isAlone && facts(rules(mapping), "pairs"),
  );
}

/** @type {(route: Route, signal: AbortSignal) => Promise<HTMLElement>} */
export async function mappingsView({ mapping: uuid }, signal) {
  const alert = alertLine();
  const toggle = (/** @type {Mapping} */ mapping) =>
    attempt(alert, () => enableMapping(mapping, mapping.State !== "Enabled").then(list.refresh));
  const empty = () =>
    uuid
      ? notice("No such mapping", "It may have been deleted. Go back to all mappings.")
      : notice(
          "No mappings yet",
          "Start the server with --lambda-endpoint, which says where your functions run. Then create one.",
          commandBlock(createMappingCommand()),
        );
  /** @type {ReturnType<typeof live>} */
  const list = live(
    signal,
    async () => (await listMappings(signal)).filter(({ UUID }) => !uuid || UUID === uuid),
    (mappings) => {
      mappings.sort((one, other) => functionOf(one).localeCompare(functionOf(other)));
      return mappings.length
        ? mappings.map((each) => card(each, Boolean(uuid), () => toggle(each)))
        : [empty()];
    },
  );
  await list.loaded;
  const about = h(
    "p",
    { class: "muted" },
    "A mapping invokes a function with each batch of a stream's changes. Lag is the age of the oldest change that waits.",
  );
  const top = heading(
    uuid ? { name: "Mapping", parent: { section: "mappings" }, about } : { name: "Mappings", about },
  );
  return div("view narrow", top, div("body", alert, list.element));
}
