// The changes of one key in order, whichever shards they are in.

import { changeOf, shardFinder } from "../../api/shards.js";
import { h } from "../../dom.js";
import { field, inlineForm, input } from "../../parts/form.js";
import { notice } from "../../parts/notice.js";
import { go } from "../../route.js";
import { canonicalNumber } from "../../text/value.js";
import { presentChange } from "../records/change.js";
import { Search } from "../records/search.js";
import { shortName } from "./lineage.js";

/** @import { ChangeStream } from "../../api/shards.js" */
/** @import { Route } from "../../route.js" */
/** @import { Item, Value } from "../../text/value.js" */
/** @import { Subject } from "../records/log.js" */

/** @type {(home: Route, stream: ChangeStream, keys: Item) => Route} */
export function historyRoute(home, { KeySchema }, keys) {
  const [key, sort] = KeySchema.map(({ AttributeName }) => Object.values(keys[AttributeName])[0]);
  return { ...home, tab: "history", key, sort };
}

/**
 * A stream does not say the types of its keys, so the text is taken as whatever the value is.
 * @type {(value: Value, text: string) => boolean}
 */
const isValue = ({ S, N, B }, text) => (N ? canonicalNumber(N) === canonicalNumber(text) : (S ?? B) === text);

/** @type {(stream: ChangeStream, subject: Subject, home: Route, route: Route) => HTMLElement[]} */
export function historyPane({ StreamArn, KeySchema }, subject, home, { key, sort }) {
  const [keyName, sortName] = KeySchema.map(({ AttributeName }) => AttributeName);
  const [keyBox, sortBox] = [
    input({ required: true, value: key }),
    input({ value: sort, placeholder: "Any" }),
  ];
  const submit = () => go({ ...home, tab: "history", key: keyBox.value, sort: sortBox.value });
  const form = inlineForm(
    "Show history",
    submit,
    field(keyName, keyBox),
    sortName && field(sortName, sortBox),
  );
  if (!key)
    return [
      form,
      notice(
        "Follow one item",
        "Type its key to see each change to it in order, with the shard that it is in.",
      ),
    ];

  const shardOf = shardFinder(StreamArn, subject.timeline.signal);
  const search = new Search(
    { ...subject, present: presentChange },
    {
      matches: (record) => {
        const { Keys } = changeOf(record).dynamodb;
        return isValue(Keys[keyName], key) && (!sort || !sortName || isValue(Keys[sortName], sort));
      },
      tag: async (record) => {
        const shard = await shardOf(changeOf(record).dynamodb.SequenceNumber);
        return shard && h("span", { class: "chip shard", title: shard.id }, shortName(shard));
      },
      advice: "The key must match exactly, and a stream keeps each change for 24 hours.",
      home,
    },
  );
  return [form, search.element];
}
