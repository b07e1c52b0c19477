// Timestamps to text and back. Times are shown in UTC, and read as UTC unless they name an offset.

import { parseDuration } from "./units.js";

const END_OF_YEAR_9999 = 253_402_300_799_999n;
const MAX_TIMESTAMP = 2n ** 64n - 1n;
/** As milliseconds this is in 1973, and as seconds in the year 5138. */
const SECONDS_BELOW = 10n ** 11n;
const DATE_AND_TIME =
  /^(?:(\d{4}-\d\d-\d\d)[T ]*)?(?:(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d+))?)?)? *(?:Z|UTC|([+-]\d\d):?(\d\d))?$/i;

/** A timestamp is any 64-bit number, so not every one is a date. */
export const isoTime = (/** @type {bigint} */ time) =>
  time > END_OF_YEAR_9999 ? undefined : new Date(Number(time)).toISOString();

/** `2026-10-23 14:03:56.871`, less the digits that steps of `stepMs` leave at zero. */
export function formatTime(/** @type {bigint} */ time, stepMs = 1n) {
  const length = stepMs >= 86_400_000n ? 10 : stepMs >= 60_000n ? 16 : stepMs >= 1000n ? 19 : 23;
  return isoTime(time)?.replace("T", " ").slice(0, length) ?? String(time);
}

/** A time that the server gave in RFC 3339, or in milliseconds, to the second. */
export const formatDate = (/** @type {string | number} */ date) =>
  formatTime(BigInt(new Date(date).getTime()), 1000n);

/**
 * Whether a bare number is seconds since 1970. It is not in a stream whose own timestamps are that small.
 * @type {(text: string, near: bigint) => boolean}
 */
export const isEpochSeconds = (text, near) => /^\d{9,11}(\.\d+)?$/.test(text.trim()) && near >= SECONDS_BELOW;

/**
 * As `parseTime`. If the times in view span several days, a time of day gets the date that is closest to them.
 * @type {(text: string, first: bigint, last: bigint) => bigint | undefined}
 */
export function parseTimeInView(text, first, last) {
  const [early, late] = [parseTime(text, first), parseTime(text, last)];
  if (early === undefined || late === undefined) return late ?? early;
  return late > last && first - early < late - last ? early : late;
}

/**
 * Reads a date, a time of day, both, `15m ago`, or a timestamp in milliseconds or seconds.
 * @param {string} text
 * @param {bigint} near Gives a time of day its date.
 * @returns {bigint | undefined}
 */
export function parseTime(text, near) {
  text = text.trim();
  if (isEpochSeconds(text, near)) {
    const [whole, fraction = ""] = text.split(".");
    return BigInt(whole + fraction.padEnd(3, "0").slice(0, 3));
  }
  const digits = text.match(/^(\d+) *(?:ms)?$/)?.[1];
  if (digits) return BigInt(digits) <= MAX_TIMESTAMP ? BigInt(digits) : undefined;
  const agoMs = text === "now" ? 0 : parseDuration(text.replace(/^-| ago$/g, ""));
  if (agoMs !== undefined) return BigInt(Math.max(0, Date.now() - agoMs));

  const [, date, hour, minute = "00", second = "00", fraction = "", zoneHour, zoneMinute] =
    text.match(DATE_AND_TIME) ?? [];
  if (!date && !hour) return undefined;
  const day = date ?? isoTime(near)?.slice(0, 10);
  const clock = `${(hour ?? "0").padStart(2, "0")}:${minute}:${second}.${fraction.padEnd(3, "0").slice(0, 3)}`;
  const ms = Date.parse(`${day}T${clock}${zoneHour ? `${zoneHour}:${zoneMinute}` : "Z"}`);
  // Some browsers take February 30 for a day in March.
  if (Number.isNaN(ms) || !new Date(day).toISOString().startsWith(day)) return undefined;
  return BigInt(Math.max(0, ms));
}
