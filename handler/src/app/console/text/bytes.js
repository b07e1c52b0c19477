// Bytes to text and back.

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export const utf8 = (/** @type {string} */ text) => encoder.encode(text);

export function fromBase64(/** @type {string} */ text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

export const toBase64 = (/** @type {Uint8Array} */ bytes) =>
  btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));

/** @type {(bytes: Uint8Array, separator?: string) => string} */
export const toHex = (bytes, separator = "") =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(separator);

/** The bytes as text, unless they are not UTF-8 or hold control characters that text does not. */
export function asText(/** @type {Uint8Array} */ bytes) {
  try {
    const text = decoder.decode(bytes);
    return /[\0-\x08\x0e-\x1a\x1c-\x1f]/.test(text) ? undefined : text;
  } catch {
    return undefined;
  }
}

/** Sixteen bytes a line: the offset, the bytes, and those that are printable. */
export function hexDump(/** @type {Uint8Array} */ bytes) {
  const lines = [];
  for (let offset = 0; offset < bytes.length; offset += 16) {
    const line = bytes.subarray(offset, offset + 16);
    const printable = String.fromCharCode(...line).replace(/[^ -~]/g, ".");
    lines.push(`${offset.toString(16).padStart(4, "0")}  ${toHex(line, " ").padEnd(47)}  ${printable}`);
  }
  return lines.join("\n");
}
