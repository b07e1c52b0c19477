// The calls on tables and items that the console makes.

import { formatValue } from "../text/value.js";
import { dynamodb } from "./aws.js";
import { hasCode } from "./http.js";

/** @import { Item, Value } from "../text/value.js" */
/**
 * @typedef {{ AttributeName: string, KeyType: string }[]} KeySchema
 * @typedef {{ IndexName: string, KeySchema: KeySchema }} Index
 * @typedef {object} Table
 * @property {string} TableName
 * @property {number} CreationDateTime
 * @property {KeySchema} KeySchema
 * @property {{ AttributeName: string, AttributeType: string }[]} AttributeDefinitions
 * @property {Index[]} [GlobalSecondaryIndexes]
 * @property {Index[]} [LocalSecondaryIndexes]
 * @property {{ StreamEnabled: boolean, StreamViewType: string }} [StreamSpecification]
 *
 * @typedef {{ name: string, type: string, isSort: boolean }} KeyAttribute
 * @typedef {{ ComparisonOperator: string, AttributeValueList: Value[] }} Condition
 */

export const PAGE_ITEMS = 50;

/** @param {AbortSignal} signal */
export async function* tableNames(signal) {
  for (let after; ;) {
    /** @type {{ TableNames: string[], LastEvaluatedTableName?: string }} */
    const page = await dynamodb("ListTables", { ExclusiveStartTableName: after }, signal);
    yield* page.TableNames;
    if (!(after = page.LastEvaluatedTableName)) return;
  }
}

/** @type {(name: string, signal: AbortSignal) => Promise<Table>} */
export const describeTable = async (TableName, signal) =>
  (await dynamodb("DescribeTable", { TableName }, signal)).Table;

export const indexesOf = (/** @type {Table} */ table) => [
  ...(table.GlobalSecondaryIndexes ?? []),
  ...(table.LocalSecondaryIndexes ?? []),
];

/** @type {(table: Table, index?: Index) => KeyAttribute[]} */
export const keyAttributes = (table, index) =>
  (index ?? table).KeySchema.map(({ AttributeName: name, KeyType }) => ({
    name,
    type: table.AttributeDefinitions.find((each) => each.AttributeName === name)?.AttributeType ?? "S",
    isSort: KeyType === "RANGE",
  }));

/** @type {(table: Table, item: Item) => Item} */
export const keyOf = (table, item) =>
  Object.fromEntries(table.KeySchema.map(({ AttributeName }) => [AttributeName, item[AttributeName]]));

const streamOf = (/** @type {string | undefined} */ viewType) =>
  viewType ? { StreamEnabled: true, StreamViewType: viewType } : { StreamEnabled: false };

/** @type {(name: string, key: KeyAttribute[], viewType?: string) => Promise<unknown>} */
export const createTable = (TableName, key, viewType) =>
  dynamodb("CreateTable", {
    TableName,
    KeySchema: key.map(({ name, isSort }) => ({ AttributeName: name, KeyType: isSort ? "RANGE" : "HASH" })),
    AttributeDefinitions: key.map(({ name, type }) => ({ AttributeName: name, AttributeType: type })),
    BillingMode: "PAY_PER_REQUEST",
    StreamSpecification: viewType ? streamOf(viewType) : undefined,
  });

export const deleteTable = (/** @type {string} */ TableName) => dynamodb("DeleteTable", { TableName });

/**
 * Without a view type, this turns the stream off.
 * @type {(name: string, viewType?: string) => Promise<unknown>}
 */
export const setStream = (TableName, viewType) =>
  dynamodb("UpdateTable", { TableName, StreamSpecification: streamOf(viewType) });

/**
 * A query if there are conditions, and else a scan.
 * @param {Table} table
 * @param {{ index?: Index, conditions: [string, Condition][], isDescending: boolean, after?: Item }} wanted
 * @param {AbortSignal} signal
 * @returns {Promise<{ Items: Item[], LastEvaluatedKey?: Item }>}
 */
export function readItems({ TableName }, { index, conditions, isDescending, after }, signal) {
  const page = { TableName, IndexName: index?.IndexName, Limit: PAGE_ITEMS, ExclusiveStartKey: after };
  if (conditions.length === 0) return dynamodb("Scan", page, signal);
  const query = { KeyConditions: Object.fromEntries(conditions), ScanIndexForward: !isDescending };
  return dynamodb("Query", { ...page, ...query }, signal);
}

/** @type {(table: Table, key: Item, signal: AbortSignal) => Promise<Item | undefined>} */
export const getItem = async ({ TableName }, Key, signal) =>
  (await dynamodb("GetItem", { TableName, Key, ConsistentRead: true }, signal)).Item;

/** @type {(message: string) => (error: unknown) => never} */
const ifConditionFails = (message) => (error) => {
  throw hasCode(error, "ConditionalCheckFailedException") ? new Error(message) : error;
};

/** @type {(table: Table, item: Item) => Promise<unknown>} */
export function addItem({ TableName, KeySchema }, Item) {
  const Expected = { [KeySchema[0].AttributeName]: { Exists: false } };
  const taken = ifConditionFails("An item with this key exists already");
  return dynamodb("PutItem", { TableName, Item, Expected }).catch(taken);
}

/**
 * Writes only the attributes that were edited, and only if nobody else has changed those meanwhile.
 * Unlike expressions, these parameters take any number of attributes with any names.
 * @type {(table: Table, before: Item, after: Item) => Promise<unknown>}
 */
export async function editItem(table, before, after) {
  const Key = keyOf(table, before);
  const [old, current] = [before, after].map((item) => new Map(Object.entries(item)));
  const text = (/** @type {Value | undefined} */ value) => value && formatValue(value);
  const edited = [...new Set([...old.keys(), ...current.keys()])].filter(
    (name) => text(old.get(name)) !== text(current.get(name)),
  );
  if (edited.some((name) => Object.hasOwn(Key, name))) {
    throw new Error("An item's key cannot be changed. Add a new item instead");
  }
  if (edited.length === 0) return;
  /** @type {(names: string[], item: Map<string, Value>, absent: object) => object} */
  const each = (names, item, absent) =>
    Object.fromEntries(names.map((name) => [name, item.has(name) ? { Value: item.get(name) } : absent]));
  return dynamodb("UpdateItem", {
    TableName: table.TableName,
    Key,
    AttributeUpdates: each(edited, current, { Action: "DELETE" }),
    Expected: each([...Object.keys(Key), ...edited], old, { Exists: false }),
  }).catch(ifConditionFails("The item was changed or deleted since you opened it, so this was not saved"));
}

/** @type {(table: Table, key: Item) => Promise<unknown>} */
export const deleteItem = ({ TableName }, Key) => dynamodb("DeleteItem", { TableName, Key });

/**
 * @param {string} Statement
 * @param {{ NextToken?: string, signal: AbortSignal }} [read] Absent for a write.
 * @returns {Promise<{ Items?: Item[], NextToken?: string }>}
 */
export const execute = (Statement, read) =>
  dynamodb(
    "ExecuteStatement",
    { Statement, NextToken: read?.NextToken, Limit: read && PAGE_ITEMS },
    read?.signal,
  );
