// Where the console is, kept in the URL's fragment so that every view can be linked to.
// Names are query members, not path segments, since a stream's name may be any text.

/**
 * @typedef {object} Route
 * @property {"basins" | "tables"} section
 * @property {string} [basin]
 * @property {string} [stream]
 * @property {string} [table]
 * @property {string} [shard]
 * @property {string} [time] Shows the records from this timestamp on.
 * @property {string} [seq] Shows the records from this sequence number on.
 */

/** @returns {Route} */
export function currentRoute() {
  const members = Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));
  return { ...members, section: location.hash.startsWith("#tables") ? "tables" : "basins" };
}

/** @param {Route} route */
export function href({ section, ...members }) {
  const query = new URLSearchParams(Object.entries(members).filter(([, value]) => value)).toString();
  return `#${section}${query && "?"}${query}`;
}

/** Draws the whole console afresh, as after a change that the sidebar should show. */
export function reload(route = currentRoute()) {
  if (href(route) !== href(currentRoute())) history.pushState(null, "", href(route));
  dispatchEvent(new Event("reload"));
}

/** Notes a position in the URL without drawing anything. */
export function notePosition(/** @type {{ time?: bigint, seq?: number }} */ { time, seq }) {
  history.replaceState(null, "", href({ ...currentRoute(), time: time?.toString(), seq: seq?.toString() }));
}
