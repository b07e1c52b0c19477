// Counts, sizes and durations, as people write them.

export const number = (/** @type {number} */ value) => value.toLocaleString("en-US");

/** @type {(value: number, noun: string) => string} */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const sum = (/** @type {number[]} */ values) => values.reduce((total, value) => total + value, 0);

export function size(/** @type {number} */ bytes) {
  if (bytes < 1024) return `${bytes} B`;
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 4);
  const value = bytes / 1024 ** power;
  return `${value.toFixed(value < 10 ? 1 : 0)} ${" KMGT"[power]}iB`;
}

export const UNITS_MS = { day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 };

/** In the largest unit that is exact. */
export function duration(/** @type {number} */ ms) {
  const unit = Object.entries(UNITS_MS).find(([, unitMs]) => ms % unitMs === 0);
  return unit ? count(ms / unit[1], unit[0]) : `${ms} ms`;
}

/** In whole units, of the largest that it has two of. */
export function roughDuration(/** @type {number} */ ms) {
  const [, unitMs = 1] = Object.entries(UNITS_MS).find(([, unitMs]) => ms >= 2 * unitMs) ?? [];
  return duration(Math.round(ms / unitMs) * unitMs);
}

/** The milliseconds in a text such as `90s`, `15 min` or `7 days`. */
export function parseDuration(/** @type {string} */ text) {
  const [, digits, name] = text.trim().match(/^(\d{1,9}) *([a-z]+?)s?$/i) ?? [];
  // `ms` is not the plural of `m`.
  if (!name || /\d *ms$/i.test(text.trim())) return undefined;
  const unit = Object.entries(UNITS_MS).find(([unit]) => unit.startsWith(name.toLowerCase()));
  return unit && Number(digits) * unit[1];
}
