// What differs between two images of an item.

import { formatName, formatValue, setMembers } from "./value.js";

/** @import { Item, Value } from "./value.js" */
/** @typedef {{ path: string, before?: string, after?: string }} Line Unchanged if the two texts are equal. */

/**
 * A line for each member that went or came, and one for those that stayed.
 * @type {(path: string, before: Value[], after: Value[]) => Line[]}
 */
function compareSets(path, before, after) {
  const [old, current] = [before, after].map((members) => new Set(members.map((each) => formatValue(each))));
  const kept = [...old].filter((member) => current.has(member)).join(", ");
  return [
    ...[...old].flatMap((before) => (current.has(before) ? [] : { path: `${path} (member)`, before })),
    ...[...current].flatMap((after) => (old.has(after) ? [] : { path: `${path} (member)`, after })),
    ...(kept ? [{ path: `${path} (other members)`, before: kept, after: kept }] : []),
  ];
}

/** @type {(path: string, before: Value | undefined, after: Value | undefined) => Line[]} */
function compare(path, before, after) {
  const line = { path, before: before && formatValue(before), after: after && formatValue(after) };
  if (!before || !after || line.before === line.after) return [line];
  if (before.M && after.M) return diff(before.M, after.M, `${path}.`);
  const [old, current] = [setMembers(before), setMembers(after)];
  if (old && current) return compareSets(path, old, current);
  if (!before.L || !after.L) return [line];
  const indexes = [...Array(Math.max(before.L.length, after.L.length)).keys()];
  return indexes.flatMap((index) => compare(`${path}[${index}]`, before.L[index], after.L[index]));
}

/**
 * A line for each attribute. It goes into the maps, lists and sets that differ.
 * @param {Item} before
 * @param {Item} after
 * @returns {Line[]}
 */
export function diff(before, after, prefix = "") {
  // Maps, since an attribute may be called `constructor`.
  const [old, current] = [before, after].map((image) => new Map(Object.entries(image)));
  const names = [...new Set([...old.keys(), ...current.keys()])].sort();
  return names.flatMap((name) => compare(prefix + formatName(name), old.get(name), current.get(name)));
}
