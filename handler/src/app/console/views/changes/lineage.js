// Draws a stream's shards as family trees: a row for each generation, and each parent above its children.

import { div, h, span } from "../../dom.js";
import { href } from "../../route.js";
import { formatTime } from "../../text/time.js";
import { count } from "../../text/units.js";

/** @import { Shard } from "../../api/shards.js" */
/** @import { Route } from "../../route.js" */

const GENERATIONS = 24;

/** The end of a shard's id, which tells it from its relatives. */
export const shortName = (/** @type {Shard} */ { id }) => `…${id.slice(-14)}`;

/** @type {(shard: Shard, home: Route) => HTMLElement} */
function card(shard, home) {
  const { id, parent, openedAt, start, end } = shard;
  const state = end === undefined ? "open" : end === start ? "closed, empty" : "closed";
  const label = `${id}, ${state}${parent ? `, child of ${parent}` : ""}`;
  const link = href({ ...home, time: String(openedAt) });
  return h(
    "a",
    {
      class: `card ${end === undefined ? "open" : ""}`,
      href: link,
      title: id,
      "aria-label": label,
      "data-id": id,
    },
    span("id", shortName(shard)),
    span("state", state),
    h("small", {}, `since ${formatTime(openedAt, 1000n)}`),
  );
}

/** @type {(shards: Shard[], home: Route) => HTMLElement} */
export function lineage(shards, home) {
  // The shards of a generation open together.
  const since = [...new Set(shards.map(({ openedAt }) => openedAt))].at(-GENERATIONS) ?? 0n;
  const drawn = shards.filter(({ openedAt }) => openedAt >= since);
  const ids = new Set(drawn.map(({ id }) => id));
  const children = Map.groupBy(drawn, ({ parent }) => (parent && ids.has(parent) ? parent : ""));
  /** @type {(parent: string) => HTMLElement | undefined} */
  const family = (parent) => {
    const members = children.get(parent)?.map((shard) => h("li", {}, card(shard, home), family(shard.id)));
    return members && h("ul", {}, ...members);
  };
  const open = shards.filter(({ end }) => end === undefined).length;
  const notes = [
    `${count(shards.length, "shard")}, ${open} open.`,
    drawn.length < shards.length && `Only the newest ${GENERATIONS} generations are drawn.`,
    "A consumer must finish a parent before it starts the children. Times are UTC.",
  ];
  const trees = h("div", { class: "lineage", role: "group", "aria-label": "Lineage" }, family(""));
  // A root is above the middle of its tree, which may be wider than the screen.
  requestAnimationFrame(
    () => (trees.scrollLeft ||= ((trees.querySelector("li")?.offsetWidth ?? 0) - trees.clientWidth) / 2),
  );
  return div("stack", h("p", { class: "muted" }, notes.filter(Boolean).join(" ")), trees);
}
