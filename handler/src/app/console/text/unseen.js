// Characters that draw nothing, pass for a space, or change the order of the text around them.

const UNSEEN = String.raw`(?![ \t\n])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]`;
/** In running text, the return of a line's end and the joints of an emoji do what they seem to. */
const EXPECTED = String.raw`\r\n|(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)[\ufe0f\u200d]`;
const RUN = new RegExp(`((?:(?!${EXPECTED})${UNSEEN})+)`, "u");
const EACH = new RegExp(UNSEEN, "gu");

/** The parts at odd indexes are the unseen ones. */
export const splitAtUnseen = (/** @type {string} */ text) => text.split(RUN);

const hex = (/** @type {number} */ code) => code.toString(16).padStart(4, "0");

export const codePoints = (/** @type {string} */ text) =>
  Array.from(text, (character) => `U+${hex(character.codePointAt(0) ?? 0).toUpperCase()}`).join(" ");

/** A JSON string in which every character can be seen. */
export const quote = (/** @type {string} */ text) =>
  JSON.stringify(text).replace(EACH, (found) =>
    found.replace(/[^]/g, (unit) => `\\u${hex(unit.charCodeAt(0))}`),
  );
