// An S2 stream: its settings, its records, and a search through them.

import { hasCode } from "../../api/http.js";
import { repeat } from "../../api/repeat.js";
import { CHANGES_BASIN, GONE, Stream } from "../../api/s2.js";
import { Timeline } from "../../api/timeline.js";
import { button, div, facts, fill, refill } from "../../dom.js";
import { field, inlineForm, input } from "../../parts/form.js";
import { heading } from "../../parts/heading.js";
import { commandBlock, notice } from "../../parts/notice.js";
import { currentRoute, go, routeAt } from "../../route.js";
import { appendCommand, readCommands } from "../../text/commands.js";
import { keyPrompt } from "../credentials.js";
import { presentChange } from "../records/change.js";
import { LogView } from "../records/log.js";
import { presentRecord } from "../records/record.js";
import { Search } from "../records/search.js";
import { showAppend, showDeleteStream, showNewStream, showRetention, showTrim } from "./forms.js";
import { formatRetention, streamSettings } from "./settings.js";

/** @import { Route } from "../../route.js" */
/** @import { Subject } from "../records/log.js" */

/** The stream that is showing. Its encryption key lasts for as long as the URL names it. */
let shown = /** @type {Stream | undefined} */ (undefined);
addEventListener("token-needed", () => (shown = undefined));

/** @type {(basin: string, name: string, signal: AbortSignal) => Stream} */
function openStream(basin, name, signal) {
  const stream = new Stream(basin, name, signal);
  if (shown?.basin === basin && shown.name === name) stream.key = shown.key;
  signal.addEventListener("abort", () => {
    if (currentRoute().stream !== name) shown = undefined;
  });
  return (shown = stream);
}

/**
 * Shows a notice that a stream is not there, and calls back once it is.
 * @type {(stream: Stream, element: HTMLElement, returned: () => void) => HTMLElement}
 */
function untilItExists(stream, element, returned) {
  const found = new AbortController();
  repeat(AbortSignal.any([stream.signal, found.signal]), async () => {
    if (!(await stream.exists())) return;
    found.abort();
    returned();
  });
  return element;
}

/** @type {(stream: Stream, error: unknown) => HTMLElement | undefined} */
function whyStopped(stream, error) {
  const isFeed = stream.basin === CHANGES_BASIN;
  const recreated = () =>
    notice(
      isFeed ? "This table has a new stream" : "This stream was deleted and created again",
      "The records that were here are of the old one, and the new one counts from #0.",
      button("Open the new stream", () => go(routeAt({})), { look: "primary" }),
    );
  if (hasCode(error, "recreated")) return recreated();
  if (!hasCode(error, ...GONE)) return keyPrompt(stream, error);
  const gone = isFeed
    ? notice(
        "This table's stream is not open",
        "It was turned off, or the table was deleted. A closed stream stays under Changes for 24 hours.",
      )
    : notice("This stream has been deleted", "Pick another from the list.");
  const element = div("", gone);
  return untilItExists(stream, element, () => refill(element, recreated()));
}

/** @type {(subject: Subject, home: Route, text?: string) => HTMLElement[]} */
function searchPane(subject, home, text) {
  const box = input({ type: "search", required: true, value: text, autofocus: !text });
  const form = inlineForm(
    "Search",
    () => go({ ...home, tab: "search", find: box.value }),
    field("Text to find", box),
  );
  if (!text) {
    return [
      form,
      notice(
        "Search this stream",
        "Type a text to find in the records' bodies and headers, in upper or lower case.",
      ),
    ];
  }
  const [decoder, wanted] = [new TextDecoder(), text.toLowerCase()];
  const search = new Search(subject, {
    matches: ({ headers, body }) =>
      [body, ...headers.flat()].some((bytes) => decoder.decode(bytes).toLowerCase().includes(wanted)),
    advice: "Try a shorter text. It must be as the record stores it, with the same spaces and escapes.",
    home,
  });
  return [form, search.element];
}

/** @type {(route: Route, signal: AbortSignal) => Promise<HTMLElement>} */
export async function streamView({ basin = "", stream: name = "", tab, find }, signal) {
  const stream = openStream(basin, name, signal);
  const isWritable = basin !== CHANGES_BASIN;
  const about = div("");
  let retention = "";
  stream.onConfig = (config) => {
    const settings = facts(streamSettings(config));
    if (settings.textContent !== about.textContent) fill(about, settings);
    retention = formatRetention(config);
  };
  // This comes before any read, which in some basins would create a stream for a mistyped name.
  try {
    await stream.config();
  } catch (error) {
    if (!hasCode(error, "stream_not_found")) throw error;
    const create = isWritable && button("Create it", () => showNewStream(basin, name), { look: "primary" });
    return untilItExists(
      stream,
      notice("No such stream", `There is no stream “${name}” in ${basin}.`, create),
      go,
    );
  }

  /** @type {Subject} */
  const subject = {
    timeline: new Timeline([stream], signal),
    present: isWritable ? presentRecord : presentChange,
    emptyNotice: () =>
      isWritable
        ? notice("No records", "Append one here or from a shell.", commandBlock(appendCommand(stream)))
        : notice("No changes", "Write to the table, and the change appears here."),
    commands: async (start) => readCommands(stream, start),
    stopped: (error) => whyStopped(stream, error),
  };
  /** @type {Route} */
  const home = { section: "basins", basin, stream: name };
  const log = tab === "search" ? undefined : new LogView(subject);
  const append = () => showAppend(stream, () => log?.follow());
  const tools = [
    button("Retention", () => showRetention(stream, retention), { look: "quiet" }),
    button("Trim", () => showTrim(stream), { look: "quiet" }),
    button("Delete stream", () => showDeleteStream(stream), { look: "danger" }),
  ];
  return div(
    "view",
    heading({
      name,
      parent: { section: "basins", basin },
      about,
      actions: [
        log?.commandsButton,
        log && isWritable && button("Append", append, { key: "a", look: "primary" }),
      ],
      tabs: { Records: home, Search: { ...home, tab: "search" } },
      tools: isWritable ? tools : [],
    }),
    ...(log ? [log.element] : searchPane(subject, home, find)),
  );
}
