// What is shown beside the list of basins, and beside a basin's streams.

import { CHANGES_BASIN, basinConfig } from "../api/s2.js";
import { button, div, facts, h } from "../dom.js";
import { showNewBasin, showNewStream } from "./forms.js";
import { heading, streamSettings } from "./heading.js";
import { notice } from "./notice.js";

export const basinsView = () =>
  notice(
    "Pick a basin",
    "A basin holds streams, and the defaults that they are created with. Open one from the list, or make one.",
    button("Create a basin", showNewBasin, { primary: true }),
  );

/** @type {(basin: string, signal: AbortSignal) => Promise<HTMLElement>} */
export async function basinView(basin, signal) {
  if (basin === CHANGES_BASIN) {
    const text = "Each stream here holds the changes of one table, and is read-only.";
    return div("view", heading(basin, { section: "basins" }, []), notice("Pick a stream", text));
  }
  const config = await basinConfig(basin, signal);
  const triggers = [config?.create_stream_on_append && "append", config?.create_stream_on_read && "read"];
  /** @type {[string, string][]} */
  const settings = [
    ["Creates streams", `on ${triggers.filter(Boolean).join(" and ") || "request only"}`],
    ["Encryption", config?.stream_cipher ?? "none"],
  ];
  const defaults = facts(streamSettings(config?.default_stream_config ?? {}), "pairs");
  return div(
    "view",
    heading(basin, { section: "basins" }, config ? settings : []),
    notice(
      "Pick a stream",
      "Open one from the list to follow its records, or make one.",
      button("Create a stream", () => showNewStream(basin), { primary: true }),
      config && h("section", {}, h("h3", {}, "Defaults for new streams"), defaults),
    ),
  );
}
