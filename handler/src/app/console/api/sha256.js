// SHA-256 (FIPS 180-4) and HMAC. Browsers withhold `crypto.subtle` from plain-HTTP pages not on localhost.

import { utf8 } from "../text/bytes.js";

const BLOCK_BYTES = 64;
const PRIMES = Array.from({ length: 310 }, (_, index) => index + 2).filter((number, _, all) =>
  all.every((divisor) => divisor >= number || number % divisor !== 0),
);
const fractionBits = (/** @type {number} */ root) => ((root % 1) * 2 ** 32) >>> 0;
const INITIAL_STATE = PRIMES.slice(0, 8).map((prime) => fractionBits(Math.sqrt(prime)));
const ROUND_CONSTANTS = PRIMES.map((prime) => fractionBits(Math.cbrt(prime)));

/** @type {(word: number, bits: number) => number} */
const rotate = (word, bits) => (word >>> bits) | (word << (32 - bits));

/** @param {Uint8Array | number[]} message */
export function sha256(message) {
  const padded = new Uint8Array(Math.ceil((message.length + 9) / BLOCK_BYTES) * BLOCK_BYTES);
  padded.set(message);
  padded[message.length] = 0x80;
  const view = new DataView(padded.buffer);
  view.setBigUint64(padded.length - 8, BigInt(message.length * 8));

  let state = INITIAL_STATE;
  for (let offset = 0; offset < padded.length; offset += BLOCK_BYTES) {
    const words = Array.from({ length: 16 }, (_, index) => view.getInt32(offset + index * 4));
    for (let index = 16; index < 64; index++) {
      const [far, near] = [words[index - 15], words[index - 2]];
      const sigma0 = rotate(far, 7) ^ rotate(far, 18) ^ (far >>> 3);
      const sigma1 = rotate(near, 17) ^ rotate(near, 19) ^ (near >>> 10);
      words.push((words[index - 16] + sigma0 + words[index - 7] + sigma1) | 0);
    }
    const mixed = words.reduce(([a, b, c, d, e, f, g, h], word, index) => {
      const choice = (e & f) ^ (~e & g);
      const majority = (a & b) ^ (a & c) ^ (b & c);
      const t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + choice + ROUND_CONSTANTS[index] + word;
      const t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + majority;
      return [(t1 + t2) | 0, a, b, c, (d + t1) | 0, e, f, g];
    }, state);
    state = state.map((word, index) => (word + mixed[index]) | 0);
  }
  return Uint8Array.from(state.flatMap((word) => [word >>> 24, word >>> 16, word >>> 8, word]));
}

/**
 * @param {Uint8Array} key
 * @param {string} message
 */
export function hmac(key, message) {
  const block = new Uint8Array(BLOCK_BYTES);
  block.set(key.length > BLOCK_BYTES ? sha256(key) : key);
  const inner = sha256([...block.map((byte) => byte ^ 0x36), ...utf8(message)]);
  return sha256([...block.map((byte) => byte ^ 0x5c), ...inner]);
}
