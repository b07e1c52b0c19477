// A lending library on the JavaScript SDK's document client. It takes its endpoint from the environment.

import assert from "node:assert/strict";
import {
  ConditionalCheckFailedException,
  CreateTableCommand,
  DynamoDBClient,
  TransactionCanceledException,
  waitUntilTableExists,
} from "@aws-sdk/client-dynamodb";
import { DynamoDBDocument, NumberValue, paginateQuery, paginateScan } from "@aws-sdk/lib-dynamodb";

assert.ok(process.env.AWS_ENDPOINT_URL, "AWS_ENDPOINT_URL must name the server");
const TableName = process.argv[2];
const client = new DynamoDBClient({});
const db = DynamoDBDocument.from(client);

const keySchema = (hash, range) => [
  { AttributeName: hash, KeyType: "HASH" },
  { AttributeName: range, KeyType: "RANGE" },
];
const book = (number) => ({ pk: "books", sk: `book#${String(number).padStart(3, "0")}` });
const member = { pk: "members", sk: "member#1" };

async function itemsOf(pages) {
  const items = [];
  for await (const page of pages) items.push(...page.Items);
  return items;
}

function lend(number, due) {
  const loan = {
    Key: book(number),
    UpdateExpression: "SET borrower = :member, due = :due",
    ConditionExpression: "attribute_exists(pk) AND attribute_not_exists(borrower)",
    ExpressionAttributeValues: { ":member": member.sk, ":due": due },
  };
  const account = {
    Key: member,
    UpdateExpression: "ADD loans :one SET history = list_append(if_not_exists(history, :none), :book)",
    ExpressionAttributeValues: { ":one": 1, ":none": [], ":book": [number] },
  };
  return db.transactWrite({ TransactItems: [loan, account].map((one) => ({ Update: { TableName, ...one } })) });
}

await client.send(
  new CreateTableCommand({
    TableName,
    BillingMode: "PAY_PER_REQUEST",
    KeySchema: keySchema("pk", "sk"),
    AttributeDefinitions: Object.entries({ pk: "S", sk: "S", borrower: "S", due: "N" }).map(
      ([AttributeName, AttributeType]) => ({ AttributeName, AttributeType }),
    ),
    GlobalSecondaryIndexes: [
      { IndexName: "loans", KeySchema: keySchema("borrower", "due"), Projection: { ProjectionType: "ALL" } },
    ],
    StreamSpecification: { StreamEnabled: true, StreamViewType: "NEW_AND_OLD_IMAGES" },
  }),
);
await waitUntilTableExists({ client, maxWaitTime: 30 }, { TableName });

// Stock the shelves.
const books = Array.from({ length: 50 }, (_, number) => ({
  ...book(number),
  genres: new Set([number % 5 ? "fiction" : "poetry"]),
  details: { year: 1950 + number, cover: Uint8Array.of(number, 255), signed: false, sequel: null },
}));
for (const part of [books.slice(0, 25), books.slice(25)]) {
  const RequestItems = { [TableName]: part.map((Item) => ({ PutRequest: { Item } })) };
  assert.deepEqual((await db.batchWrite({ RequestItems })).UnprocessedItems, {});
}
assert.deepEqual((await db.get({ TableName, Key: book(7) })).Item, books[7]);

// A member joins, and cannot join twice.
const joining = {
  TableName,
  Item: { ...member, card: 12345678901234567890123456789n, fines: 0.1 },
  ConditionExpression: "attribute_not_exists(pk)",
};
await db.put(joining);
await assert.rejects(db.put(joining), ConditionalCheckFailedException);

// Of five requests for one book, one wins.
const outcomes = await Promise.allSettled([1, 2, 3, 4, 5].map(() => lend(7, 100)));
const refusals = outcomes.filter(({ status }) => status === "rejected").map(({ reason }) => reason);
assert.equal(refusals.length, 4);
for (const refusal of refusals) {
  assert.ok(refusal instanceof TransactionCanceledException);
  assert.match(refusal.message, /\[ConditionalCheckFailed, None\]/);
  assert.deepEqual(
    refusal.CancellationReasons.map(({ Code }) => Code),
    ["ConditionalCheckFailed", "None"],
  );
}
await lend(20, 9);

// The member's loans, by due date, and then one comes back late.
const loans = () =>
  itemsOf(
    paginateQuery(
      { client: db, pageSize: 1 },
      {
        TableName,
        IndexName: "loans",
        KeyConditionExpression: "borrower = :member",
        ExpressionAttributeValues: { ":member": member.sk },
        ProjectionExpression: "sk",
      },
    ),
  );
assert.deepEqual(await loans(), [{ sk: "book#020" }, { sk: "book#007" }]);
await db.update({ TableName, Key: book(20), UpdateExpression: "REMOVE borrower, due" });
assert.deepEqual(await loans(), [{ sk: "book#007" }]);
const { Attributes } = await db.update({
  TableName,
  Key: member,
  UpdateExpression: "SET fines = fines + :fine, loans = loans - :one",
  ExpressionAttributeValues: { ":fine": NumberValue.from("0.2"), ":one": 1 },
  ReturnValues: "ALL_NEW",
});
assert.deepEqual(Attributes, { ...joining.Item, fines: 0.3, loans: 1, history: [7, 20] });

// Search the catalogue, and withdraw a book.
const search = {
  TableName,
  FilterExpression: "contains(genres, :genre) AND details.#year >= :year",
  ExpressionAttributeNames: { "#year": "year" },
  ExpressionAttributeValues: { ":genre": "poetry", ":year": 1990 },
};
assert.deepEqual(await itemsOf(paginateScan({ client: db, pageSize: 8 }, search)), [books[40], books[45]]);
const withdrawn = await db.delete({ TableName, Key: book(40), ReturnValues: "ALL_OLD" });
assert.deepEqual(withdrawn.Attributes, books[40]);
const wanted = await db.batchGet({ RequestItems: { [TableName]: { Keys: [book(40), book(45)] } } });
assert.deepEqual(wanted.Responses[TableName], [books[45]]);
