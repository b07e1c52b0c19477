// Colours and indents JSON from its text. Parsing and printing it would round long numbers and reorder members.

import { span } from "../dom.js";

/** A string, which may be cut short, with the colon that makes it a name; a bracket or comma; or a bare word. */
const TOKEN = /("(?:[^"\\]|\\.)*"?)(\s*:)?|[{[]\s*[}\]]|[{}[\],]|[^\s{}[\],"]+/g;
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

/** @type {(text: string, lineBreak: (depth: number) => string, afterComma: string) => (HTMLElement | string)[]} */
function render(text, lineBreak, afterComma) {
  const nodes = [];
  let [depth, plain] = [0, ""];
  for (const [token, string, colon] of text.matchAll(TOKEN)) {
    if (token === "{" || token === "[") plain += token + lineBreak(++depth);
    else if (token === "}" || token === "]") plain += lineBreak(--depth) + token;
    else if (token === ",") plain += `,${lineBreak(depth) || afterComma}`;
    else if (/^[{[]/.test(token) || nodes.length > MAX_COLOURED_TOKENS)
      plain += colon ? `${string}: ` : token;
    else {
      nodes.push(plain, span(colon ? "name" : string ? "string" : "literal", string ?? token));
      plain = colon ? ": " : "";
    }
  }
  return [...nodes, plain];
}

export const jsonLine = (/** @type {string} */ text) => render(text, () => "", " ");

export const jsonBlock = (/** @type {string} */ text) =>
  render(text, (depth) => `\n${"  ".repeat(Math.min(Math.max(depth, 0), MAX_INDENT))}`, "");
