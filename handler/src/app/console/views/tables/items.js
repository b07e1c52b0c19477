// A page of a table's items, from a scan or a query. The URL holds the query and the page.

import { indexesOf, keyAttributes, readItems } from "../../api/dynamodb.js";
import { isPassing } from "../../api/http.js";
import { button, div, h, span } from "../../dom.js";
import { check, checkbox, field, inlineForm, input, select } from "../../parts/form.js";
import { notice, problem } from "../../parts/notice.js";
import { go, href } from "../../route.js";
import { formatDate } from "../../text/time.js";
import { count } from "../../text/units.js";
import { canonicalNumber, formatValue, parseItem } from "../../text/value.js";
import { showItem, showNewItem } from "./editor.js";
import { itemGrid } from "./item-grid.js";

/** @import { Condition, KeyAttribute, Table } from "../../api/dynamodb.js" */
/** @import { Route } from "../../route.js" */

const COMPARISONS = {
  EQ: "=",
  LT: "<",
  LE: "≤",
  GT: ">",
  GE: "≥",
  BETWEEN: "between",
  BEGINS_WITH: "starts with",
};

/** An index may have several partition attributes. */
const memberOf = (/** @type {number} */ index) => (index ? `key${index + 1}` : "key");

/** @type {(attribute: KeyAttribute, comparison: string, ...texts: string[]) => [string, Condition]} */
function condition({ name, type }, ComparisonOperator, ...texts) {
  const wrong = texts.find((text) => type === "N" && canonicalNumber(text) === undefined);
  if (wrong !== undefined) throw new Error(`The attribute ${name} is a number, and “${wrong}” is not`);
  const AttributeValueList = texts.map((text) => ({ [type]: type === "S" ? text : text.trim() }));
  return [name, { ComparisonOperator, AttributeValueList }];
}

/**
 * None means a scan.
 * @type {(key: KeyAttribute[], route: Route) => [string, Condition][]}
 */
function conditionsOf(key, route) {
  const { sort, is = "EQ", and = "", order } = route;
  const [partition, sortKey] = [key.filter(({ isSort }) => !isSort), key.find(({ isSort }) => isSort)];
  const values = partition.map((_, index) => route[memberOf(index)] ?? "");
  if (!values.some(Boolean) && !sort && !order) return [];
  const missing = partition.find((_, index) => !values[index]);
  if (missing)
    throw new Error(`A query needs a value for ${missing.name}. To filter a whole table, use PartiQL`);
  const conditions = partition.map((attribute, index) => condition(attribute, "EQ", values[index]));
  if (!sortKey || !sort) return conditions;
  return [...conditions, condition(sortKey, is, sort, ...(is === "BETWEEN" ? [and] : []))];
}

/** @type {(table: Table, key: KeyAttribute[], route: Route) => HTMLElement} */
function queryForm(table, key, route) {
  /** @type {Route} */
  const home = { section: "tables", table: table.TableName };
  const indexes = indexesOf(table).map(({ IndexName }) => [IndexName, IndexName]);
  const index = select({ "": "The table", ...Object.fromEntries(indexes) }, route.index ?? "");
  index.addEventListener("change", () => go({ ...home, index: index.value }));
  const [partition, sortKey] = [key.filter(({ isSort }) => !isSort), key.find(({ isSort }) => isSort)];
  const hint = (/** @type {KeyAttribute | undefined} */ attribute) =>
    attribute?.type === "B" ? "Any, or base64" : "Any";
  const values = partition.map((each, at) => input({ value: route[memberOf(at)], placeholder: hint(each) }));
  const is = select(COMPARISONS, route.is);
  const [sort, and] = [input({ value: route.sort, placeholder: hint(sortKey) }), input({ value: route.and })];
  const upper = field("And", and);
  const showUpper = () => (upper.hidden = is.value !== "BETWEEN");
  is.addEventListener("change", showUpper);
  showUpper();
  const isDescending = checkbox(route.order === "descending");

  const submit = () => {
    const wanted = {
      ...home,
      index: index.value,
      ...Object.fromEntries(values.map(({ value }, at) => [memberOf(at), value])),
      ...(sort.value ? { is: is.value, sort: sort.value, and: upper.hidden ? "" : and.value } : {}),
      order: isDescending.checked ? "descending" : "",
    };
    conditionsOf(key, wanted);
    go(wanted);
  };
  return inlineForm(
    "Query",
    submit,
    indexes.length > 0 && field("Read from", index),
    ...partition.map(({ name }, at) => field(name, values[at])),
    ...(sortKey
      ? [field("Comparison", is), field(sortKey.name, sort), upper, check("Descending", isDescending)]
      : []),
  );
}

/** @type {(table: Table, route: Route, signal: AbortSignal) => Promise<HTMLElement[]>} */
export async function itemsPane(table, route, signal) {
  const index = indexesOf(table).find(({ IndexName }) => IndexName === route.index);
  const key = keyAttributes(table, index);
  const form = queryForm(table, key, route);
  let conditions, page;
  try {
    if (route.index && !index) throw new Error(`This table has no index “${route.index}”`);
    conditions = conditionsOf(key, route);
    const after = route.after ? parseItem(route.after) : undefined;
    page = await readItems(
      table,
      { index, conditions, isDescending: route.order === "descending", after },
      signal,
    );
  } catch (error) {
    if (isPassing(error)) throw error;
    return [form, problem(error)];
  }

  const { Items, LastEvaluatedKey } = page;
  const empty = route.after
    ? notice("No more items", "Go back to the first page.")
    : conditions.length
      ? notice("No items match", "Keys must match exactly. Clear the fields to list every item.")
      : index
        ? notice("This index has no items", "It holds only the items that have all its key attributes.")
        : notice(
            "No items yet",
            "Add one here, or write to the table with any DynamoDB client.",
            button("Add an item", () => showNewItem(table), { look: "primary" }),
          );
  const first = [...keyAttributes(table), ...key].map(({ name }) => name);
  /** @type {(label: string, after?: string) => HTMLElement} */
  const link = (label, after) => h("a", { class: "link", href: href({ ...route, after }) }, label);
  const footer = h(
    "footer",
    { class: "pager" },
    span(
      "muted",
      `${count(Items.length, "item")}${route.after || LastEvaluatedKey ? " on this page" : ""}, as of ${formatDate(Date.now())} UTC`,
    ),
    button("Refresh", go, { look: "quiet" }),
    route.after && link("First page"),
    LastEvaluatedKey && link("Next page", formatValue({ M: LastEvaluatedKey }, "").replace(/\n */g, "")),
  );
  return [
    form,
    div(
      "body",
      Items.length ? itemGrid(Items, first, (item) => showItem(table, item, signal)) : empty,
      footer,
    ),
  ];
}
