// The official TypeScript SDK, unchanged, against the server that the S2_* variables name.

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import zlib from "node:zlib";

import {
  AppendInput,
  AppendRecord,
  BatchTransform,
  FencingTokenMismatchError,
  Producer,
  RangeNotSatisfiableError,
  S2,
  S2Environment,
  SeqNumMismatchError,
} from "@s2-dev/streamstore";

const { accessToken, endpoints } = S2Environment.parse();
// Without them the SDK would call the hosted service.
assert.ok(process.env.S2_ACCOUNT_ENDPOINT && process.env.S2_BASIN_ENDPOINT, "run this through pytest");

const FROM_START = { start: { from: { seqNum: 0 } } };
const TO_TAIL = { ...FROM_START, stop: { waitSecs: 0 } };
const AUTO_CREATE = { createStreamOnAppend: true, createStreamOnRead: true };

/** Retries are off, so that they hide no fault. */
function connect(options) {
  const patience = { requestTimeoutMillis: 60_000, connectionTimeoutMillis: 60_000 };
  return new S2({ accessToken, endpoints, retry: { maxAttempts: 1 }, ...patience, ...options });
}

/** A new basin, and a handle on its stream `a/b c`, which is closed when the test ends. */
async function setUp(t, { config = AUTO_CREATE, compression, ...streamOptions } = {}) {
  const s2 = connect({ compression });
  const { name } = await s2.basins.create({ basin: `ts-${randomUUID()}`, config });
  const basin = s2.basin(name);
  const stream = basin.stream("a/b c", streamOptions);
  t.after(() => stream.close());
  return { s2, basin, stream };
}

const text = (body) => AppendRecord.string({ body });
const batch = (bodies, options) => AppendInput.create(bodies.map(text), options);
const bodies = (records) => records.map((record) => record.body);

async function collect(iterable) {
  const items = [];
  for await (const item of await iterable) items.push(item);
  return items;
}

test("basins and streams are managed", async (t) => {
  const { s2, basin } = await setUp(t, { config: { defaultStreamConfig: { storageClass: "standard" } } });
  const patched = await s2.basins.reconfigure({ basin: basin.name, createStreamOnRead: true });
  assert.equal(patched.createStreamOnRead, true);
  assert.deepEqual(await s2.basins.getConfig({ basin: basin.name }), patched);

  await basin.streams.create({ stream: "a", config: { retentionPolicy: { ageSecs: 60 } } });
  await assert.rejects(basin.streams.create({ stream: "a" }), { code: "resource_already_exists" });
  assert.equal((await basin.streams.ensure({ stream: "b" })).result, "created");
  assert.equal((await basin.streams.ensure({ stream: "b" })).result, "noop");
  const reset = await basin.streams.reconfigure({ stream: "a", retentionPolicy: null });
  assert.deepEqual([reset.storageClass, reset.retentionPolicy], ["standard", { ageSecs: 604800 }]);

  const names = async () => (await collect(basin.streams.listAll({ limit: 1 }))).map(({ name }) => name);
  assert.deepEqual(await names(), ["a", "b"]);
  await basin.streams.delete({ stream: "a" });
  assert.deepEqual(await names(), ["b"]);
  await s2.basins.delete({ basin: basin.name });
  assert.deepEqual(await collect(s2.basins.listAll({ prefix: basin.name })), []);
});

test("unary calls carry strings as JSON and bytes as protobuf", async (t) => {
  const { stream } = await setUp(t);
  const string = { body: 'é\n"😀', headers: [["name", "value"]] };
  const bytes = { body: Uint8Array.of(0, 255), headers: [[Uint8Array.of(254), Uint8Array.of(1)]] };
  await stream.append(AppendInput.create([AppendRecord.string({ ...string, timestamp: 5 })]));
  const ack = await stream.append(AppendInput.create([AppendRecord.bytes({ ...bytes, timestamp: 7 })]));
  assert.deepEqual((await stream.checkTail()).tail, ack.tail);

  const [first] = (await stream.read(FROM_START)).records;
  assert.deepEqual(first, { ...string, seqNum: 0, timestamp: new Date(5) });
  const [second] = (await stream.read({ start: { from: { timestamp: 6 } } }, { as: "bytes" })).records;
  assert.deepEqual(second, { ...bytes, seqNum: 1, timestamp: new Date(7) });
  await assert.rejects(stream.read({ start: { from: { seqNum: 2 } } }), RangeNotSatisfiableError);
});

test("a fence and a trim take effect", async (t) => {
  const { stream } = await setUp(t);
  await stream.append(AppendInput.create([text("trimmed"), AppendRecord.fence("mine")]));
  await assert.rejects(stream.append(batch(["x"], { fencingToken: "other" })), FencingTokenMismatchError);
  await assert.rejects(stream.append(batch(["x"], { matchSeqNum: 0 })), SeqNumMismatchError);
  await stream.append(AppendInput.create([AppendRecord.trim(1), text("kept")], { fencingToken: "mine" }));
  const { records } = await stream.read({ ...FROM_START, ignoreCommandRecords: true });
  assert.deepEqual(bodies(records), ["kept"]);
});

test("an access token is issued, used and revoked", async (t) => {
  const { s2, basin } = await setUp(t);
  const scope = { basins: { exact: basin.name }, streams: { prefix: "t/" }, ops: ["append"] };
  const issued = await s2.accessTokens.issue({ id: basin.name, scope, autoPrefixStreams: true });
  const stream = connect(issued).basin(basin.name).stream("s");
  await stream.append(batch(["x"]));
  await assert.rejects(stream.checkTail(), { status: 403 });
  assert.equal((await basin.stream("t/s").checkTail()).tail.seqNum, 1);
  await s2.accessTokens.revoke({ id: basin.name });
  await assert.rejects(stream.append(batch(["x"])), { status: 401 });
});

/** The calls that can carry `s2-stream-config`. */
const CREATING_CALLS = {
  "an append": (stream, streamConfig) => stream.append(batch(["x"], { streamConfig })),
  "a read": (stream, streamConfig) => stream.read({ stop: { limits: { count: 0 } }, streamConfig }),
  "a read session": (stream, streamConfig) => collect(stream.readSession({ ...TO_TAIL, streamConfig })),
  async "an append session"(stream, streamConfig) {
    const session = await stream.appendSession({ streamConfig });
    await (await session.submit(batch(["x"]))).ack();
    await session.close();
  },
  async "a producer"(stream, streamConfig) {
    const producer = new Producer(new BatchTransform(), await stream.appendSession({ streamConfig }));
    await producer.submit(text("x"));
    await producer.close();
  },
};

// "fetch" is what browsers get: SSE for reads, and one unary call for each batch.
for (const forceTransport of ["s2s", "fetch"]) {
  describe(`over ${forceTransport}`, () => {
    test("a follower sees each batch of an open append session", async (t) => {
      const { stream } = await setUp(t, { forceTransport });
      const follower = await stream.readSession(FROM_START);
      const records = follower[Symbol.asyncIterator]();
      const session = await stream.appendSession();
      for (const [seqNum, body] of ["a", "b", "c"].entries()) {
        const next = records.next();
        const ack = await (await session.submit(batch([body]))).ack();
        const { value } = await next;
        assert.deepEqual([ack.start.seqNum, value.seqNum, value.body], [seqNum, seqNum, body]);
      }
      await session.close();
      await records.return();
    });

    test("a producer's records are read back in order", async (t) => {
      const { stream } = await setUp(t, { forceTransport });
      const sent = Array.from({ length: 2500 }, (_, n) => `record ${n}`);
      const batching = new BatchTransform({ maxBatchRecords: 100, matchSeqNum: 0 });
      const producer = new Producer(batching, await stream.appendSession());
      const tickets = [];
      for (const body of sent) tickets.push(await producer.submit(text(body)));
      await producer.close();
      assert.equal((await tickets.at(-1).ack()).seqNum(), 2499);
      assert.deepEqual(bodies(await collect(stream.readSession(TO_TAIL))), sent);
    });

    test("a failed condition reaches the session as its own error", async (t) => {
      const { stream } = await setUp(t, { forceTransport });
      const session = await stream.appendSession();
      const ticket = await session.submit(batch(["x"], { matchSeqNum: 9 }));
      await assert.rejects(ticket.ack(), SeqNumMismatchError);
      assert.equal((await stream.checkTail()).tail.seqNum, 0);
    });

    test("encrypted bytes are read back with the key", async (t) => {
      const config = { ...AUTO_CREATE, streamCipher: "aegis-256" };
      const { basin, stream } = await setUp(t, { config, forceTransport, encryptionKey: randomBytes(32) });
      const body = new Uint8Array(randomBytes(100));
      const session = await stream.appendSession();
      await session.submit(AppendInput.create([AppendRecord.bytes({ body })]));
      await session.close();
      assert.deepEqual(bodies(await collect(stream.readSession(TO_TAIL, { as: "bytes" }))), [body]);
      await assert.rejects(basin.stream(stream.name).read(FROM_START), { code: "bad_header" });
    });

    for (const [name, call] of Object.entries(CREATING_CALLS)) {
      test(`${name} sets the config only of a stream that it creates`, async (t) => {
        const config = { ...AUTO_CREATE, defaultStreamConfig: { storageClass: "standard" } };
        const { basin, stream } = await setUp(t, { config, forceTransport });
        const chosen = { retentionPolicy: { ageSecs: 3600 }, deleteOnEmpty: { minAgeSecs: 300 } };
        await call(stream, chosen);
        await call(stream, { retentionPolicy: { infinite: {} } });
        assert.deepEqual(await basin.streams.getConfig({ stream: stream.name }), {
          ...chosen,
          storageClass: "standard",
          timestamping: { mode: "client-prefer", uncapped: false },
        });
      });
    }
  });
}

for (const compression of ["gzip", "zstd"]) {
  const skip = compression === "zstd" && !zlib.zstdCompressSync && "zstd needs Node.js 22.15 or later";
  test(`sessions work with ${compression}`, { skip }, async (t) => {
    const { stream } = await setUp(t, { compression, forceTransport: "s2s" });
    const sent = ["tailrace ".repeat(100_000), "small"];
    const session = await stream.appendSession();
    // Not pipelined: the SDK would send the small batch while it is still compressing the large one.
    for (const body of sent) await (await session.submit(batch([body]))).ack();
    await session.close();
    assert.deepEqual(bodies(await collect(stream.readSession(TO_TAIL))), sent);
  });
}
