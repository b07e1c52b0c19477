// Event source mappings: what the Lambda API says of each, with its figures from the server's metrics.

import { callAws } from "./aws.js";
import { callAsRoot } from "./bearer.js";

/**
 * @typedef {object} Mapping
 * @property {string} UUID
 * @property {string} FunctionArn
 * @property {string} EventSourceArn
 * @property {string} State
 * @property {string} LastProcessingResult
 * @property {string} StartingPosition
 * @property {number} BatchSize
 * @property {number} MaximumBatchingWindowInSeconds
 * @property {number} ParallelizationFactor
 * @property {number} MaximumRetryAttempts
 * @property {number} MaximumRecordAgeInSeconds
 * @property {{ OnFailure: { Destination?: string } }} DestinationConfig
 * @property {{ Filters: { Pattern: string }[] }} [FilterCriteria]
 * @property {Record<string, number | undefined>} figures By the ends of the metrics' names, such as `lag_seconds`.
 */

const PATH = "/2015-03-31/event-source-mappings";
const SAMPLE = /^tailrace_mapping_(\w+)\{mapping="([^"]+)".*\} (\S+)$/gm;

/** @type {(signal: AbortSignal) => Promise<Mapping[]>} */
export async function listMappings(signal) {
  /** @type {Map<string, Mapping>} */
  const mappings = new Map();
  let query;
  do {
    const page = await callAws({ service: "lambda", method: "GET", path: PATH, query }, signal);
    for (const mapping of page.EventSourceMappings) mappings.set(mapping.UUID, { ...mapping, figures: {} });
    query = page.NextMarker && `Marker=${page.NextMarker}`;
  } while (query);

  /** @type {string} */
  const metrics = mappings.size ? await callAsRoot("/metrics", { signal, parse: String }) : "";
  for (const [, name, uuid, value] of metrics.matchAll(SAMPLE)) {
    const mapping = mappings.get(uuid);
    if (mapping) mapping.figures[name] = Number(value);
  }
  return [...mappings.values()];
}

/** @type {(mapping: Mapping, isEnabled: boolean) => Promise<unknown>} */
export const enableMapping = ({ UUID }, Enabled) =>
  callAws({ service: "lambda", method: "PUT", path: `${PATH}/${UUID}`, body: JSON.stringify({ Enabled }) });
