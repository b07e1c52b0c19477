// Shortens text. A cut is always marked, and leaves no part of a number that could pass for the whole.

/** DynamoDB's numbers have up to 38 digits. A longer run of them is cut like any other text. */
const NUMBER_CHARACTERS = 48;

/** @type {(text: string, index: number) => number} */
const wholeCharacter = (text, index) => (/[\udc00-\udfff]/.test(text.charAt(index)) ? index - 1 : index);

/** @type {(text: string, length: number) => string} */
export function clip(text, length) {
  if (text.length <= length) return text;
  const kept = text.slice(0, wholeCharacter(text, length));
  const [number = ""] = kept.slice(-NUMBER_CHARACTERS).match(/-?\d[\d.]*(e[-+]?\d*)?$/i) ?? [];
  const isSplit = /[\d.e+-]/i.test(text[kept.length]) && number.length < NUMBER_CHARACTERS;
  return `${kept.slice(0, kept.length - (isSplit ? number.length : 0))}…`;
}

/** @type {(text: string, length: number) => string} */
const clipStart = (text, length) =>
  text.length <= length ? text : `…${text.slice(wholeCharacter(text, text.length - length))}`;

/**
 * Cuts two texts down to where they differ. Each gives what leads up to that, its own part, and what follows.
 * @param {string} one
 * @param {string} other
 * @param {number} length About how much of each to keep.
 * @returns {[lead: string, own: string, rest: string][]}
 */
export function contrast(one, other, length) {
  const shortest = Math.min(one.length, other.length);
  let [start, end] = [0, 0];
  while (start < shortest && one[start] === other[start]) start++;
  start = wholeCharacter(one, start);
  while (start + end < shortest && one.at(-1 - end) === other.at(-1 - end)) end++;
  if (wholeCharacter(one, one.length - end) < one.length - end) end--;

  const room = Math.max(one.length, other.length) <= length ? length : Math.ceil(length / 3);
  return [one, other].map((text) => {
    const own = text.slice(start, text.length - end);
    const ends = own.length <= 2 * room ? own : clip(own, room) + clipStart(own, room).slice(1);
    return [clipStart(text.slice(0, start), room), ends, clip(text.slice(text.length - end), room)];
  });
}
