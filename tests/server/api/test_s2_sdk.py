"""The official Python SDK for S2, unchanged. It speaks only HTTP/2, and protobuf for records."""

import asyncio
import random
import time
from datetime import datetime, timedelta, timezone

import pytest
import s2_sdk as s2
from harness.s2 import sdk
from s2_sdk import AppendInput, BasinConfig, CommandRecord, ReadLimit, Record, SeqNum, StreamConfig

pytestmark = pytest.mark.anyio

START = SeqNum(0)


@pytest.fixture
async def client(server):
    async with sdk(server) as client:
        yield client


@pytest.fixture
async def basin(client, name):
    await client.create_basin(name)
    return client.basin(name)


@pytest.fixture
async def stream(basin):
    await basin.create_stream("a/b c%2F+é")
    return basin.stream("a/b c%2F+é")


def batch(*bodies, **options):
    return AppendInput([Record(body) for body in bodies], **options)


def bodies(read):
    return [record.body for record in read.records]


async def read_all(stream, start=START, **options):
    async with stream.read_session(start=start, **{"wait": 0} | options) as session:
        return [record async for read in session for record in read.records]


async def refusal(call):
    with pytest.raises(s2.S2ServerError) as raised:
        await call
    return raised.value.status_code, raised.value.code


async def test_a_basin_is_created_ensured_reconfigured_listed_and_deleted(client, name):
    config = BasinConfig(StreamConfig(retention_policy=60), create_stream_on_append=True)
    created = await client.create_basin(name, config=config)
    assert (created.name, created.location, created.deleted_at) == (name, "local", None)
    assert await refusal(client.create_basin(name)) == (409, "resource_already_exists")
    assert (await client.ensure_basin(name, config=config)).status == s2.EnsureStatus.CONFIG_UNCHANGED

    patched = await client.reconfigure_basin(name, config=BasinConfig(create_stream_on_read=True))
    assert patched == BasinConfig(StreamConfig(retention_policy=60), None, True, True)
    assert (await client.ensure_basin(name)).status == s2.EnsureStatus.CONFIG_UPDATED
    assert await client.get_basin_config(name) == BasinConfig(None, None, False, False)

    assert (await client.list_basins(prefix=name)).items == [created]
    await client.delete_basin(name)
    assert [found async for found in client.list_all_basins(prefix=name)] == []


async def test_a_stream_is_created_ensured_reconfigured_and_deleted(basin):
    timestamping = s2.Timestamping(s2.TimestampingMode.CLIENT_PREFER, False)
    assert (await basin.ensure_stream("s")).status == s2.EnsureStatus.CREATED
    assert await basin.get_stream_config("s") == StreamConfig("express", 604800, timestamping, 0)

    await basin.ensure_stream("s", config=StreamConfig(storage_class="standard"))
    patched = await basin.reconfigure_stream("s", config=StreamConfig(retention_policy="infinite"))
    assert patched == StreamConfig("standard", "infinite", timestamping, 0)

    await basin.delete_stream("s")
    assert [found async for found in basin.list_all_streams()] == []
    assert await refusal(basin.get_stream_config("other")) == (404, "stream_not_found")


async def test_streams_are_listed_by_their_bytes_a_page_at_a_time(basin):
    names = ["p/B", "p/a", "p/a b", "p/a%", "p/a/1", "p/é"]
    await asyncio.gather(*(basin.create_stream(name) for name in ["p", "q", *reversed(names)]))
    first = await basin.list_streams(prefix="p/", limit=3)
    second = await basin.list_streams(prefix="p/", limit=3, start_after=first.items[-1].name)
    assert [found.name for found in first.items + second.items] == names
    assert (first.has_more, second.has_more) == (True, False)


async def test_records_come_back_as_sent_from_each_kind_of_start(stream):
    assert await stream.check_tail() == s2.StreamPosition(0, 0)
    headers = [(b"k", b"\xff"), (b"k", b"")]
    records = [Record(b"", timestamp=0), Record(bytes(range(256)), headers, 20), Record(b"z", timestamp=30)]
    ack = await stream.append(AppendInput(records))
    tail = s2.StreamPosition(3, 30)
    assert ack == s2.AppendAck(s2.StreamPosition(0, 0), tail, tail)

    stored = [s2.SequencedRecord(n, r.body, r.headers, r.timestamp) for n, r in enumerate(records)]
    for options, expected in [
        ({"start": START}, stored),
        ({"start": s2.Timestamp(20)}, stored[1:]),
        ({"start": s2.TailOffset(1)}, stored[2:]),
        ({"start": START, "limit": ReadLimit(count=2)}, stored[:2]),
        ({"start": START, "limit": ReadLimit(bytes=s2.metered_bytes(records) - 1)}, stored[:2]),
        ({"start": START, "until_timestamp": 20}, stored[:1]),
    ]:
        assert (await stream.read(**options)).records == expected, options
        assert await read_all(stream, **options) == expected, options

    for read in [stream.read(start=SeqNum(3)), read_all(stream, SeqNum(4))]:
        with pytest.raises(s2.ReadUnwrittenError) as raised:
            await read
        assert raised.value.tail == tail


async def test_a_fence_shuts_out_writers_with_another_token(stream):
    await stream.append(AppendInput([CommandRecord.fence("mine")], fencing_token=""))
    with pytest.raises(s2.FencingTokenMismatchError) as fenced:
        await stream.append(batch(b"stale", fencing_token=""))
    with pytest.raises(s2.SeqNumMismatchError) as overtaken:
        await stream.append(batch(b"late", fencing_token="mine", match_seq_num=0))
    assert (fenced.value.expected_fencing_token, overtaken.value.expected_seq_num) == ("mine", 1)

    await stream.append(batch(b"fenced", fencing_token="mine", match_seq_num=1))
    await stream.append(batch(b"unfenced"))
    assert bodies(await stream.read(start=START, ignore_command_records=True)) == [b"fenced", b"unfenced"]


async def test_a_trim_hides_the_records_below_it_and_leaves_the_tail(stream):
    await stream.append(batch(b"0", b"1", b"2"))
    await stream.append(AppendInput([CommandRecord.trim(2)]))
    left = await read_all(stream)
    assert [(record.seq_num, record.is_command_record()) for record in left] == [(2, False), (3, True)]
    assert (await stream.check_tail()).seq_num == 4


async def test_a_follower_sees_each_batch_of_an_open_append_session(stream):
    async with stream.read_session(start=s2.TailOffset(0)) as reader, stream.append_session() as writer:
        assert (await reader.caught_up()).seq_num == 0
        for n in range(3):
            ack = await (await writer.submit(batch(b"%d" % n)))
            read = await anext(reader)
            assert (bodies(read), read.tail) == ([b"%d" % n], ack.tail)
            assert reader.is_caught_up()


async def test_an_append_session_applies_nothing_behind_a_failed_batch(stream):
    session = stream.append_session()
    inputs = [batch(b"kept"), batch(b"refused", match_seq_num=7), batch(b"behind")]
    kept, refused, behind = [await session.submit(each) for each in inputs]
    assert (await kept).end.seq_num == 1
    for outcome in [refused, behind, session.close()]:
        with pytest.raises(s2.SeqNumMismatchError):
            await outcome
    assert bodies(await stream.read(start=START)) == [b"kept"]


async def test_producers_that_share_a_stream_each_keep_their_order(stream):
    async def produce(writer):
        async with stream.producer(batching=s2.Batching(max_records=50)) as producer:
            sent = [b"%d/%d" % (writer, n) for n in range(600)]
            tickets = [await producer.submit(Record(body)) for body in sent]
        return [((await ticket).seq_num, body) for ticket, body in zip(tickets, sent, strict=True)]

    acked = await asyncio.gather(*map(produce, range(3)))
    assert all(each == sorted(each) for each in acked)
    stored = [(record.seq_num, record.body) for record in await read_all(stream)]
    assert stored == sorted(sum(acked, []))
    assert len((await stream.read(start=START)).records) == 1000


async def test_deleting_a_stream_ends_its_sessions(basin, stream):
    writer = stream.append_session()
    await (await writer.submit(batch(b"before")))
    async with stream.read_session(start=s2.TailOffset(0)) as reader:
        await reader.caught_up()
        await basin.delete_stream(stream.name)
        assert await refusal(anext(reader)) == (409, "stream_deletion_pending")
    assert await refusal(await writer.submit(batch(b"after"))) == (409, "stream_deletion_pending")
    assert await refusal(writer.close()) == (409, "stream_deletion_pending")


@pytest.mark.parametrize("compression", s2.Compression, ids=lambda compression: compression.name)
async def test_the_largest_records_survive_each_compression(server, name, compression):
    size = 2**20 - 8
    sent = [b"tailrace" * (size // 8), random.Random(0).randbytes(size), b"small"]
    async with sdk(server, compression=compression) as client:
        await client.create_basin(name, config=BasinConfig(create_stream_on_append=True))
        stream = client.basin(name).stream("s")
        for body in sent:
            await stream.append(batch(body))
        async with stream.append_session() as session:
            for body in sent:
                await session.submit(batch(body))
        assert bodies(await stream.read(start=START)) == sent[:1]
        assert [record.body for record in await read_all(stream)] == sent * 2


@pytest.mark.parametrize("cipher", s2.Encryption, ids=lambda cipher: cipher.name)
async def test_an_encrypted_stream_is_read_only_with_its_key(client, name, cipher):
    await client.create_basin(name, config=BasinConfig(stream_cipher=cipher))
    basin = client.basin(name)
    assert (await basin.create_stream("s")).cipher == cipher
    right, wrong, keyless = (basin.stream("s", encryption_key=key) for key in [b"r" * 32, b"w" * 32, None])

    record = Record(b"secret", [(b"name", b"value")])
    await right.append(AppendInput([record]))
    async with right.producer() as producer:
        await producer.submit(record)
    for records in [(await right.read(start=START)).records, await read_all(right)]:
        assert [Record(each.body, each.headers) for each in records] == [record, record]

    assert await refusal(wrong.read(start=START)) == (400, "decryption_failed")
    assert await refusal(read_all(wrong)) == (400, "decryption_failed")
    assert await refusal(keyless.read(start=START)) == (400, "bad_header")
    assert await refusal(keyless.append(batch(b"plain"))) == (400, "bad_header")
    assert (await keyless.check_tail()).seq_num == 2


async def by_append(stream, config):
    await stream.append(batch(b"x", stream_config=config))


async def by_append_session(stream, config):
    async with stream.append_session(stream_config=config) as session:
        await (await session.submit(batch(b"x")))


async def by_producer(stream, config):
    async with stream.producer(stream_config=config) as producer:
        await (await producer.submit(Record(b"x")))


async def by_read(stream, config):
    with pytest.raises(s2.ReadUnwrittenError):
        await stream.read(start=START, stream_config=config)


async def by_read_session(stream, config):
    async with stream.read_session(start=START, stream_config=config) as session:
        await session.caught_up()


@pytest.mark.parametrize("call", [by_append, by_append_session, by_producer, by_read, by_read_session])
async def test_stream_config_is_layered_over_the_basin_once_by_the_call_that_creates(client, name, call):
    arrival = s2.TimestampingMode.ARRIVAL
    is_read = call in (by_read, by_read_session)
    defaults = StreamConfig("standard", 60, s2.Timestamping(uncapped=True))
    await client.create_basin(name, config=BasinConfig(defaults, None, not is_read, is_read))
    basin = client.basin(name)

    await call(basin.stream("s"), StreamConfig(None, 3600, s2.Timestamping(arrival), 300))
    await call(basin.stream("s"), StreamConfig(retention_policy="infinite"))
    expected = StreamConfig("standard", 3600, s2.Timestamping(arrival, True), 300)
    assert await basin.get_stream_config("s") == expected

    # The flag for the other direction grants nothing.
    await client.ensure_basin(name, config=BasinConfig(defaults, None, is_read, not is_read))
    assert await refusal(call(basin.stream("other"), expected)) == (404, "stream_not_found")


async def test_an_access_token_is_issued_listed_used_and_revoked(secured_server, name):
    scope = s2.AccessTokenScope(
        basins=s2.ExactMatch(name),
        streams=s2.PrefixMatch("tenant/"),
        op_groups=s2.OperationGroupPermissions(stream=s2.Permission.READ_WRITE),
        ops=[s2.Operation.LIST_STREAMS],
    )
    expires_at = datetime.now(timezone.utc) + timedelta(hours=1)
    async with sdk(secured_server) as root:
        await root.create_basin(name, config=BasinConfig(create_stream_on_append=True))
        token = await root.issue_access_token(
            name, scope=scope, expires_at=expires_at, auto_prefix_streams=True
        )
        listed = await root.list_access_tokens(prefix=name)
        assert listed.items == [s2.AccessTokenInfo(name, scope, expires_at, True)]

        async with sdk(secured_server, token) as tenant:
            stream = tenant.basin(name).stream("s")
            await by_producer(stream, None)
            assert bodies(await root.basin(name).stream("tenant/s").read(start=START)) == [b"x"]
            assert await refusal(tenant.delete_basin(name)) == (403, "permission_denied")
            await root.revoke_access_token(name)
            assert await refusal(stream.check_tail()) == (401, "authn")
        assert await refusal(root.revoke_access_token(name)) == (404, "access_token_not_found")


async def test_metrics_count_what_was_done(start_server, name):
    # Under Spin, reads are counted only with this setting.
    async with sdk(start_server(count_reads_one_in=1)) as client:
        await client.create_basin(name)
        await client.basin(name).create_stream("a/b c%2F+é")
        await check_metrics(client, client.basin(name), client.basin(name).stream("a/b c%2F+é"))


async def check_metrics(client, basin, stream):
    records = [Record(b"x" * 100)] * 3
    for _ in range(2):
        await stream.append(AppendInput(records))
    await stream.read(start=START, limit=ReadLimit(count=3))
    size, sets = s2.metered_bytes(records), s2.BasinMetricSet
    span = {"start": int(time.time()) - 3600, "end": int(time.time()) + 120}

    async def total(metric_set):
        metrics = await client.basin_metrics(basin.name, set=metric_set, **span)
        return sum(value for metric in metrics for _, value in metric.values)

    # A host may hold counts back for a moment.
    async with asyncio.timeout(60):
        while await total(sets.READ_OPS) == 0:
            await asyncio.sleep(0.1)
    expected = {sets.APPEND_OPS: 2, sets.APPEND_THROUGHPUT: 2 * size, sets.READ_OPS: 1}
    expected |= {sets.READ_THROUGHPUT: size, sets.BASIN_OPS: 1}
    assert {metric_set: await total(metric_set) for metric_set in expected} == expected

    [of_basin] = await client.basin_metrics(basin.name, set=sets.STORAGE, **span)
    [of_stream] = await client.stream_metrics(basin.name, stream.name, set=s2.StreamMetricSet.STORAGE, **span)
    assert of_basin.values[-1][1] == of_stream.values[-1][1] == 2 * size
    [active] = await client.account_metrics(set=s2.AccountMetricSet.ACTIVE_BASINS, **span)
    assert basin.name in active.values
    operations = await client.account_metrics(set=s2.AccountMetricSet.ACCOUNT_OPS, **span)
    assert sum(value for metric in operations for _, value in metric.values) >= 1
    assert await refusal(client.basin_metrics(basin.name, set=sets.STORAGE)) == (422, "invalid")


async def test_a_basin_stays_in_the_location_that_it_was_created_in(tuned_server, name):
    async with sdk(tuned_server) as client:
        assert [location.name for location in await client.list_locations()] == ["here", "there"]
        assert (await client.set_default_location("there")).name == "there"
        assert (await client.get_default_location()).name == "there"
        assert await refusal(client.set_default_location("nowhere")) == (422, "invalid")

        assert (await client.create_basin(name)).location == "there"
        assert await refusal(client.ensure_basin(name, location="here")) == (422, "invalid")
        assert (await client.create_basin(f"{name}-2", location="here")).location == "here"
