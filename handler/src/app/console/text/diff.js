// DynamoDB attribute values as text, and what differs between two images of an item.

/**
 * @typedef {Record<string, any>} Value One member, named for the type: `{ "N": "1" }`.
 * @typedef {Record<string, Value>} Image
 * @typedef {{ path: string, before?: string, after?: string }} Line Unchanged if the two texts are equal.
 */

/**
 * Equal values give equal text, whatever the order of a map or a set, and different values never do.
 * @param {Value} value
 * @returns {string}
 */
export function formatValue(value) {
  const [[type, content]] = Object.entries(value);
  switch (type) {
    case "S":
      return JSON.stringify(content);
    case "B":
      return `binary(${content})`;
    case "NULL":
      return "null";
    case "L":
      return `[${content.map(formatValue).join(", ")}]`;
    case "M": {
      const names = Object.keys(content).sort();
      return `{${names.map((name) => `${formatName(name)}: ${formatValue(content[name])}`).join(", ")}}`;
    }
    case "SS":
    case "NS":
    case "BS":
      return `set(${[...content]
        .sort()
        .map((member) => formatValue({ [type[0]]: member }))
        .join(", ")})`;
    default:
      return String(content);
  }
}

export const formatName = (/** @type {string} */ name) =>
  /^[\w-]+$/.test(name) ? name : JSON.stringify(name);

/** @type {(path: string, before: Value | undefined, after: Value | undefined) => Line[]} */
function compare(path, before, after) {
  const line = { path, before: before && formatValue(before), after: after && formatValue(after) };
  if (line.before === line.after) return [line];
  if (before?.M && after?.M) return diff(before.M, after.M, `${path}.`);
  if (!before?.L || !after?.L) return [line];
  const indexes = [...Array(Math.max(before.L.length, after.L.length)).keys()];
  return indexes.flatMap((index) => compare(`${path}[${index}]`, before.L[index], after.L[index]));
}

/**
 * A line for each attribute. It goes into the maps and lists that differ.
 * @param {Image} before
 * @param {Image} after
 * @returns {Line[]}
 */
export function diff(before, after, prefix = "") {
  // Maps, since an attribute may be called `constructor`.
  const [old, current] = [before, after].map((image) => new Map(Object.entries(image)));
  const names = [...new Set([...old.keys(), ...current.keys()])].sort();
  return names.flatMap((name) => compare(prefix + formatName(name), old.get(name), current.get(name)));
}
