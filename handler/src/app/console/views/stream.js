// An S2 stream: its settings and its records.

import { hasCode } from "../api/http.js";
import { CHANGES_BASIN, Stream } from "../api/s2.js";
import { button, div } from "../dom.js";
import { appendCommand } from "../text/commands.js";
import { showAppend, showNewStream } from "./forms.js";
import { heading, streamSettings } from "./heading.js";
import { LogView } from "./log.js";
import { commandBlock, notice } from "./notice.js";

/** @type {(basin: string, name: string, signal: AbortSignal) => Promise<HTMLElement>} */
export async function streamView(basin, name, signal) {
  const stream = new Stream(basin, name, signal);
  const isWritable = basin !== CHANGES_BASIN;
  let config;
  // This comes before any read, which in some basins would create a stream for a mistyped name.
  try {
    config = await stream.config();
  } catch (error) {
    if (!isWritable || !hasCode(error, "stream_not_found")) throw error;
    const create = button("Create it", () => showNewStream(basin, name), { primary: true });
    return notice("No such stream", `There is no stream “${name}” in ${basin}.`, create);
  }
  const settings = config ? streamSettings(config) : [];

  const log = new LogView(stream, () =>
    isWritable
      ? notice("No records", "Append one here or from a shell.", commandBlock(appendCommand(stream)))
      : notice("No changes", "Write to the table, and the change appears here."),
  );
  const append = button("Append", () => showAppend(stream, () => log.follow()), { key: "a", primary: true });
  return div(
    "view",
    heading(name, { section: "basins", basin }, settings, log.commandsButton, isWritable && append),
    log.element,
  );
}
