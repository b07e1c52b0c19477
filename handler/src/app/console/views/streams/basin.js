// What is shown beside the list of basins, and a basin's streams with their sizes and last writes.

import { ignoring } from "../../api/http.js";
import { CHANGES_BASIN, basinConfig, summaries } from "../../api/s2.js";
import { button, div, facts, h } from "../../dom.js";
import { grid } from "../../parts/grid.js";
import { heading } from "../../parts/heading.js";
import { live } from "../../parts/live.js";
import { notice } from "../../parts/notice.js";
import { href } from "../../route.js";
import { formatTime } from "../../text/time.js";
import { count, number, size } from "../../text/units.js";
import { showNewBasin, showNewStream } from "./forms.js";
import { streamSettings } from "./settings.js";

/** @import { Summary } from "../../api/s2.js" */
/** @import { Route } from "../../route.js" */

const COMPARED_STREAMS = 20_000;
const SHOWN_STREAMS = 100;

/** @type {Record<string, { title: string, compare: (one: Summary, other: Summary) => number }>} */
const ORDERS = {
  name: { title: "Name", compare: () => 0 },
  written: { title: "Last write (UTC)", compare: (one, other) => Number(other.tail.time - one.tail.time) },
  records: { title: "Ever written", compare: (one, other) => other.tail.seq - one.tail.seq },
  size: { title: "Size", compare: (one, other) => other.bytes - one.bytes },
};

/** @type {(basin: string, sort: string, signal: AbortSignal) => Promise<{ shown: Summary[], total: number }>} */
async function ranked(basin, sort, signal) {
  const all = [];
  for await (const summary of summaries(basin, signal)) if (all.push(summary) > COMPARED_STREAMS) break;
  return { shown: all.sort(ORDERS[sort].compare).slice(0, SHOWN_STREAMS), total: all.length };
}

/** @type {(basin: string, sort: string, listing: { shown: Summary[], total: number }) => HTMLElement[]} */
function streamGrid(basin, sort, { shown, total }) {
  const columns = Object.entries(ORDERS).map(([order, { title }], index) => ({
    title: h("a", { href: href({ section: "basins", basin, sort: order }) }, title),
    isNumber: index > 1,
    sort:
      order === sort
        ? /** @type {"ascending" | "descending"} */ (index ? "descending" : "ascending")
        : undefined,
  }));
  const rows = shown.map(({ name, tail, bytes }) => [
    h("a", { class: "link", href: href({ section: "basins", basin, stream: name }) }, name),
    tail.seq ? formatTime(tail.time, 1000n) : "never",
    count(tail.seq, "record"),
    size(bytes),
  ]);
  const notes = [
    total > COMPARED_STREAMS
      ? `Only the first ${number(COMPARED_STREAMS)} streams by name are compared.`
      : `${total > shown.length ? `The first ${shown.length} of ` : ""}${count(total, "stream")}.`,
    "Last write is the newest record's timestamp, which its writer may have set.",
    "Size includes trimmed and expired records until their space is freed.",
  ];
  return [grid("Streams", columns, rows), h("p", { class: "muted" }, notes.join(" "))];
}

/** @type {(route: Route, signal: AbortSignal) => Promise<HTMLElement>} */
export async function basinView({ basin, sort: wanted = "" }, signal) {
  if (!basin) {
    return notice(
      "Pick a basin",
      "A basin holds streams, and the defaults that they are created with. Open one from the list, or make one.",
      button("Create a basin", showNewBasin, { look: "primary" }),
    );
  }
  const sort = Object.hasOwn(ORDERS, wanted) ? wanted : "name";
  const isWritable = basin !== CHANGES_BASIN;
  const config = isWritable ? await basinConfig(basin, signal) : undefined;
  const triggers = [config?.create_stream_on_append && "append", config?.create_stream_on_read && "read"];
  const about = isWritable
    ? config &&
      facts([
        ["Creates streams", `on ${triggers.filter(Boolean).join(" and ") || "request only"}`],
        ["Encryption", config.stream_cipher ?? "none"],
      ])
    : h("p", { class: "muted" }, "Each stream here holds the changes of a table, and is read-only.");

  const empty = () =>
    isWritable
      ? notice(
          "No streams yet",
          "A stream is a run of records that you can append to and follow.",
          button("Create a stream", () => showNewStream(basin), { look: "primary" }),
        )
      : notice("No table has a stream", "Turn a table's stream on under Tables.");
  const unlisted = () =>
    notice("Pick a stream", "To compare streams, a token needs list-streams, and read or check-tail.");
  const streams = live(
    signal,
    () => ranked(basin, sort, signal).catch(ignoring("permission_denied")),
    (listing) => (!listing ? [unlisted()] : listing.total ? streamGrid(basin, sort, listing) : [empty()]),
  );
  await streams.loaded;
  const defaults = facts(streamSettings(config?.default_stream_config ?? {}));
  return div(
    "view",
    heading({ name: basin, parent: { section: "basins" }, about }),
    div(
      "body",
      streams.element,
      config && h("section", {}, h("h3", {}, "Defaults for new streams"), defaults),
    ),
  );
}
