// Counts, sizes and durations, as people write them.

export const number = (/** @type {number} */ value) => value.toLocaleString("en-US");

/** @type {(value: number, noun: string) => string} */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const size = (/** @type {number} */ bytes) =>
  bytes < 1024 ? `${bytes} B` : `${(bytes / 1024).toFixed(bytes < 10_240 ? 1 : 0)} KiB`;

export const UNITS_MS = { day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 };

/** In the largest unit that is exact. */
export function duration(/** @type {number} */ ms) {
  const unit = Object.entries(UNITS_MS).find(([, unitMs]) => ms % unitMs === 0);
  return unit ? count(ms / unit[1], unit[0]) : `${ms} ms`;
}

/** The milliseconds in a text such as `90s`, `15 min` or `7 days`. */
export function parseDuration(/** @type {string} */ text) {
  const [, digits, name] = text.trim().match(/^(\d{1,9}) *([a-z]+?)s?$/i) ?? [];
  // `ms` is not the plural of `m`.
  if (!name || /\d *ms$/i.test(text.trim())) return undefined;
  const unit = Object.entries(UNITS_MS).find(([unit]) => unit.startsWith(name.toLowerCase()));
  return unit && Number(digits) * unit[1];
}
