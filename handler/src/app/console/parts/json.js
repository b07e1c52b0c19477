// Colours and indents JSON from its text. Parsing and printing it would round long numbers and reorder members.

import { span } from "../dom.js";
import { clip } from "../text/clip.js";

/** A string, with the colon that makes it a name; a bracket or comma; or a bare word. */
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{[]\s*[}\]]|[{}[\],]|[^\s{}[\],"]+/g;
const MAX_COLOURED_TOKENS = 4000;
const MAX_INDENT = 24;

/** Whether the text is a JSON object or array. */
export function isJson(/** @type {string} */ text) {
  try {
    return /^\s*[{[]/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

/**
 * It stops with a mark after about `length` characters, and never within a number or a word.
 * @type {(text: string, length: number, lineBreak: (depth: number) => string) => (HTMLElement | string)[]}
 */
function render(text, length, lineBreak) {
  const nodes = [];
  let [depth, plain] = [0, ""];
  for (const [token, string, colon] of text.matchAll(TOKEN)) {
    const word = string ?? token.replace(/\s/g, "");
    if (word.length > length) return [...nodes, plain, string ? span("string", clip(string, length)) : "…"];
    length -= word.length;
    if (word === "{" || word === "[") plain += word + lineBreak(++depth);
    else if (word === "}" || word === "]") plain += lineBreak(--depth) + word;
    else if (word === ",") plain += `,${lineBreak(depth) || " "}`;
    else if (/^[{[]/.test(word) || nodes.length > MAX_COLOURED_TOKENS) plain += colon ? `${word}: ` : word;
    else {
      nodes.push(plain, span(colon ? "name" : string ? "string" : "literal", word));
      plain = colon ? ": " : "";
    }
  }
  return [...nodes, plain];
}

/** @type {(text: string, length: number) => (HTMLElement | string)[]} */
export const jsonLine = (text, length) => render(text, length, () => "");

/** @type {(text: string, length: number) => (HTMLElement | string)[]} */
export const jsonBlock = (text, length) =>
  render(text, length, (depth) => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`);
