"""SIGTERM drains: what was accepted is acknowledged, and sessions end in a way that clients resume from."""

import asyncio
import json

from harness.processes import wait_until
from harness.workload import BASIN, RECORDS, S2_HEADERS, Workload, append, create_stream, read_bodies
from s2_sdk import S2, AppendInput, Endpoints, Record, Retry, SeqNum


def test_every_write_that_was_applied_is_acknowledged(launch):
    server = launch()
    with Workload(server) as workload:
        for goal in range(50, 300, 50):
            wait_until(lambda goal=goal: len(workload.appended) > goal, "appends")
            assert server.stop() == 0
            server.start()
    assert workload.check(server) == len(workload.appended) + len(workload.put)


def test_a_follower_is_told_to_come_back(launch):
    server = launch()
    create_stream(server)
    append(server, "one").raise_for_status()
    headers = S2_HEADERS | {"accept": "text/event-stream"}
    with server.http.stream("GET", RECORDS, params={"seq_num": 0}, headers=headers) as response:
        lines = response.iter_lines()
        next(line for line in lines if "ping" in line)
        assert server.stop() == 0
        last = [line for line in lines if line][-1]
    assert json.loads(last.removeprefix("data:"))["code"] == "server_draining"


def test_the_sdks_sessions_carry_on_over_a_restart_with_each_record_once(launch):
    server = launch()
    create_stream(server)
    bodies = [f"record {n}" for n in range(300)]

    def restart():
        assert server.stop() == 0
        server.start()

    async def run():
        endpoints = Endpoints(account=server.url, basin=server.url)
        async with S2("any", endpoints=endpoints, retry=Retry(max_attempts=50)) as s2:
            stream = s2[BASIN]["events"]

            async def follow():
                seen = []
                async for batch in stream.read_session(start=SeqNum(0)):
                    seen += [record.body.decode() for record in batch.records]
                    if len(seen) >= len(bodies):
                        return seen

            follower = asyncio.create_task(follow())
            async with stream.append_session() as session:
                for n, body in enumerate(bodies):
                    if n == 50:
                        restarted = asyncio.create_task(asyncio.to_thread(restart))
                    await session.submit(AppendInput(records=[Record(body=body.encode())]))
                    await asyncio.sleep(0.001)
            await restarted
            return await asyncio.wait_for(follower, 30)

    assert asyncio.run(run()) == bodies
    assert read_bodies(server) == bodies
