// Where the console is, kept in the URL's fragment so that every view can be linked to.
// Names are query members, not path segments, since a stream's name may be any text.

export const SECTIONS = {
  basins: "Basins",
  tables: "Tables",
  changes: "Changes",
  mappings: "Mappings",
  access: "Access",
};

/**
 * @typedef {keyof typeof SECTIONS} Section
 * @typedef {{ section: Section, [member: string]: string | undefined }} Route
 *
 * @typedef {object} Place Where in its records a view is. With none of these it follows the newest.
 * @property {string} [time] Shows the records from this timestamp on.
 * @property {string} [seq] Shows the records from these sequence numbers on, one for each log.
 * @property {string} [open] The records that are opened.
 */

/** @returns {Route} */
export function currentRoute() {
  const [, name = "", query] = location.hash.match(/^#([^?]*)(.*)/) ?? [];
  const members = Object.fromEntries(new URLSearchParams(query));
  // A link to a place in a table's changes may be from a release that had them under Tables.
  const section = name === "tables" && (members.time || members.seq) ? "changes" : name;
  return {
    ...members,
    section: Object.hasOwn(SECTIONS, section) ? /** @type {Section} */ (section) : "basins",
  };
}

/** @param {Route} route */
export function href({ section, ...members }) {
  const given = Object.entries(members).flatMap(([name, value]) => (value ? [[name, value]] : []));
  const query = new URLSearchParams(given).toString();
  return `#${section}${query && "?"}${query}`;
}

/** @type {(place: Place) => Route} */
export const routeAt = ({ time, seq, open }) => ({ ...currentRoute(), time, seq, open });

/** Notes a route in the URL without drawing anything. Back undoes a jump, and passes over anything else. */
export function note(/** @type {Route} */ route, isJump = false) {
  history[isJump ? "pushState" : "replaceState"](null, "", href(route));
}

/** Draws a view afresh, even if it is the one that is showing. */
export function go(route = currentRoute()) {
  note(route, href(route) !== href(currentRoute()));
  dispatchEvent(new Event("redraw"));
}
