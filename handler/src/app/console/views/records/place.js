// A place in a timeline: as the URL holds it, as a user types it, and in words.

import { formatTime, isEpochSeconds, parseTimeInView } from "../../text/time.js";

/** @import { Start, Timeline } from "../../api/timeline.js" */
/** @import { Place } from "../../route.js" */

const HELP =
  "Try 14:05, 2026-10-23 14:05:30, 15m ago, seconds or milliseconds since 1970, or #42 for a sequence number";

/** @type {(start: Start) => Place} */
export const toPlace = ({ time, cursor }) => ({ time: time?.toString(), seq: cursor?.join(".") });

/** @type {(place: Place, timeline: Timeline) => Start | undefined} */
export function fromPlace({ time = "", seq = "" }, { logs }) {
  if (/^\d+$/.test(time) && BigInt(time) < 2n ** 64n) return { time: BigInt(time) };
  const numbers = seq.split(".");
  const isCursor = numbers.length === logs.length && numbers.every((number) => /^\d{1,15}$/.test(number));
  return isCursor ? { cursor: numbers.map(Number) } : undefined;
}

/** @type {(start: Start) => string} */
export const inWords = ({ time, cursor }) =>
  cursor
    ? cursor.map((seq, log) => (cursor.length > 1 ? `#${log}/${seq}` : `#${seq}`)).join(", ")
    : `${formatTime(time)} UTC`;

/**
 * Throws if the text is no place. `remark` says how it was taken, where there are two ways.
 * @param {string} text
 * @param {Timeline} timeline
 * @param {bigint} first The first time in view.
 * @param {bigint} last
 * @returns {{ start: Start, remark?: string }}
 */
export function fromTyped(text, timeline, first, last) {
  const seq = text.match(/^\s*#(\d{1,15})\s*$/)?.[1];
  if (timeline.logs.length > 1 && text.includes("#")) {
    throw new Error("This stream's shards each count their own records, so jump to a time");
  }
  if (seq) return { start: { cursor: [Number(seq)] } };
  const time = parseTimeInView(text, first, last);
  if (time === undefined) throw new Error(HELP);
  const remark = `${text.trim()} was read as seconds since 1970: ${inWords({ time })}. Add “ms” if it is milliseconds.`;
  return { start: { time }, remark: isEpochSeconds(text, last) ? remark : undefined };
}
