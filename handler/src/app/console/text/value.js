// DynamoDB's values as text and back. The text is JSON with `set(…)` and `binary(…)` added.
// A number stays the digits that it was written with, and is never a JavaScript number.

import { clip } from "./clip.js";
import { quote } from "./unseen.js";

/**
 * @typedef {Record<string, any>} Value One member, named for the type: `{ "N": "1" }`.
 * @typedef {Record<string, Value>} Item
 */

const NUMBER = /^([-+]?)(?=\.?\d)(\d*)\.?(\d*)(?:e([-+]?\d+))?$/i;
const TOKEN = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|binary\([^)]*\)|set\(|[\w.+-]+|\S/g;
/** DynamoDB allows 32 levels, and says so itself. This only keeps the stack from running out. */
const MAX_DEPTH = 100;

export const formatName = (/** @type {string} */ name) => (/^[\w-]+$/.test(name) ? name : quote(name));

/** The members of a set as values of their own, in order. Nothing if the value is no set. */
export function setMembers(/** @type {Value} */ value) {
  const [[type, content]] = Object.entries(value);
  if (!["SS", "NS", "BS"].includes(type)) return undefined;
  const members = [...content].sort();
  if (type === "NS") members.sort((one, other) => one - other);
  return members.map((member) => /** @type {Value} */ ({ [type[0]]: member }));
}

/**
 * Equal values give equal text, whatever the order of a map or a set, and different values never do.
 * @param {Value} value
 * @param {string} [indent] Given, each member of a map or a list gets a line, and every name has quotes.
 * @returns {string}
 */
export function formatValue(value, indent) {
  const [[type, content]] = Object.entries(value);
  const inner = indent === undefined ? undefined : `${indent}  `;
  const join = (/** @type {string[]} */ parts) =>
    inner && parts.length ? `\n${inner}${parts.join(`,\n${inner}`)}\n${indent}` : parts.join(", ");
  switch (type) {
    case "S":
      return quote(content);
    case "B":
      return `binary(${content})`;
    case "NULL":
      return "null";
    case "N":
    case "BOOL":
      return String(content);
    case "L":
      return `[${join(content.map((/** @type {Value} */ each) => formatValue(each, inner)))}]`;
    case "M": {
      const member = (/** @type {string} */ name) =>
        `${inner ? quote(name) : formatName(name)}: ${formatValue(content[name], inner)}`;
      return `{${join(Object.keys(content).sort().map(member))}}`;
    }
    default:
      return `set(${setMembers(value)
        ?.map((member) => formatValue(member))
        .join(", ")})`;
  }
}

/** Such as `customer: "ann", id: 7`. */
export const formatKey = (/** @type {Item} */ key) =>
  Object.entries(key)
    .map(([name, value]) => `${formatName(name)}: ${formatValue(value)}`)
    .join(", ");

/** One spelling for all the spellings of a number, such as `1.50` and `15e-1`. Nothing if it is no number. */
export function canonicalNumber(/** @type {string} */ text) {
  const [, sign, whole, fraction, exponent = "0"] = text.trim().match(NUMBER) ?? [];
  if (sign === undefined) return undefined;
  const digits = (whole + fraction).replace(/^0+/, "");
  const magnitude = BigInt(exponent) + BigInt(digits.length - fraction.length);
  return digits ? `${sign.replace("+", "")}0.${digits.replace(/0+$/, "")}e${magnitude}` : "0";
}

/**
 * Throws an error that names the line, unless the text is one map.
 * @returns {Item}
 */
export function parseItem(/** @type {string} */ text) {
  const tokens = [...text.matchAll(TOKEN)];
  let next = 0;
  const peek = () => tokens[next]?.[0] ?? "";
  const take = (/** @type {string} */ token) => peek() === token && Boolean(++next);

  /** @type {(problem: string) => never} */
  const fail = (problem) => {
    throw new Error(`Line ${text.slice(0, tokens[next]?.index).split("\n").length}: ${problem}`);
  };
  /** @type {(what: string) => never} */
  const expected = (what) =>
    fail(`expected ${what}, but ${peek() ? `found ${clip(peek(), 30)}` : "the text ends"}`);

  /** @type {<T>(close: string, one: () => T) => T[]} */
  const listUntil = (close, one) => {
    const all = [];
    while (!take(close)) {
      all.push(one());
      if (!take(",") && peek() !== close) expected(`a comma or ${close}`);
    }
    return all;
  };

  /** @type {(what: string) => string} */
  const string = (what) => {
    if (!peek().startsWith('"')) expected(what);
    try {
      const parsed = JSON.parse(peek());
      next++;
      return parsed;
    } catch {
      return fail("a string lacks its closing quote, or has a bare backslash or tab");
    }
  };

  /** @type {(depth: number) => Item} */
  const map = (depth) => {
    const members = new Map();
    listUntil("}", () => {
      const name = string("a name in double quotes");
      if (members.has(name)) fail(`${quote(name)} is there twice`);
      if (!take(":")) expected("a colon");
      members.set(name, value(depth + 1));
    });
    return Object.fromEntries(members);
  };

  /** @type {(depth: number) => Value} */
  const set = (depth) => {
    const members = listUntil(")", () => value(depth + 1));
    const type = ["S", "N", "B"].find((type) => members.length && members.every((member) => type in member));
    if (!type) fail("a set needs at least one member, and all strings, all numbers or all binary");
    return { [`${type}S`]: members.map((member) => member[type]) };
  };

  /** @type {(depth: number) => Value} */
  const value = (depth) => {
    if (depth > MAX_DEPTH) fail("this is nested too deeply");
    if (take("{")) return { M: map(depth) };
    if (take("[")) return { L: listUntil("]", () => value(depth + 1)) };
    if (take("set(")) return set(depth);
    if (take("null")) return { NULL: true };
    if (take("true")) return { BOOL: true };
    if (take("false")) return { BOOL: false };
    if (peek().startsWith("binary(")) return { B: tokens[next++][0].slice(7, -1).trim() };
    if (NUMBER.test(peek())) return { N: tokens[next++][0] };
    return { S: string("a value") };
  };

  const item = take("{") ? map(0) : expected("{");
  return peek() ? expected("nothing more") : item;
}
