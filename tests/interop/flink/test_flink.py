"""Runs Job.java: Flink's DynamoDB Streams source, with checkpoints and two parallel readers."""

from collections import defaultdict
from pathlib import Path

import pytest
from harness.consumers import HARMLESS_FAULTS, Consumers, Counters, repeated
from harness.toolchains import java_program

pytestmark = [pytest.mark.once_per_host, pytest.mark.timeout(900)]


def check_order_within_each_shard(deliveries):
    """This source reads a parent and its children side by side, so that is all the order it promises."""
    versions, shards = defaultdict(list), {}
    for _, shard, key, version in dict.fromkeys(deliveries):
        versions[shard, key].append(version)
        assert shards.setdefault((key, version), shard) == shard
    for place, seen in versions.items():
        assert seen == sorted(seen), place


def test_a_job_delivers_each_change_in_the_order_of_its_shard(start_server, tmp_path):
    # Flink's own launcher opens this package too, for the serializer of its checkpoints.
    command = java_program(
        Path(__file__).with_name("Job.java"), "--add-opens=java.base/java.util=ALL-UNNAMED"
    )
    server = start_server(test_mode=True, root_token="the-root-token-of-this-test")
    counters = Counters(server)
    with Consumers(command, counters, tmp_path) as job:
        counters.write_around("roll")
        job.start("job")
        job.catch_up()

        counters.write_around("split", "roll", "split")
        job.catch_up()
        assert not repeated(job.deliveries())

        # A fault that outlasts the retries restarts the job from its checkpoint, so changes may now repeat.
        for fault in HARMLESS_FAULTS:
            server.add_fault(**fault, table="counters")
        counters.write_around("roll")
        job.catch_up()
        job.wait_until(lambda: not server.faults(), "every fault to be met")

        with job.paused():
            counters.pass_retention()
            counters.write()
        job.catch_up()
        check_order_within_each_shard(job.deliveries())
