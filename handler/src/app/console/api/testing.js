// The routes of test mode: closing shards, moving the clock and asking for faults.

import { callAsRoot } from "./bearer.js";
import { ignoring } from "./http.js";

/** @typedef {{ operation: string, fault: string, times: number, table?: string | null, delay_ms?: number }} Fault */

/**
 * Nothing unless the server is in test mode.
 * @type {(signal: AbortSignal) => Promise<Fault[] | undefined>}
 */
export const pendingFaults = async (signal) =>
  (await callAsRoot("/_tailrace/faults", { signal }).catch(ignoring("not_found")))?.faults;

export const addFault = (/** @type {Fault} */ json) => callAsRoot("/_tailrace/faults", { json });

export const clearFaults = () => callAsRoot("/_tailrace/faults", { method: "DELETE" });

/** @type {(table: string, action: "roll" | "split") => Promise<unknown>} */
export const closeShards = (table, action) => callAsRoot("/_tailrace/shards", { json: { table, action } });

export const advanceClock = (/** @type {number} */ advance_ms) =>
  callAsRoot("/_tailrace/clock", { json: { advance_ms } });
