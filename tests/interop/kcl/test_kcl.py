"""Runs Worker.java: the Kinesis Client Library, with its stream and its leases both in Tailrace."""

from pathlib import Path

import pytest
from harness.consumers import HARMLESS_FAULTS, Consumers, Counters
from harness.toolchains import java_program

pytestmark = [pytest.mark.once_per_host, pytest.mark.timeout(900)]


def owners(tables):
    """The workers that hold a lease on a shard that they have not finished."""
    leases = tables.scan(TableName="leases", ConsistentRead=True)["Items"]
    unfinished = [lease for lease in leases if lease["checkpoint"]["S"] != "SHARD_END"]
    return {lease["leaseOwner"]["S"] for lease in unfinished if "leaseOwner" in lease}


def test_two_workers_deliver_each_change_in_the_order_of_its_key(start_server, tmp_path):
    command = java_program(Path(__file__).with_name("Worker.java"))
    server = start_server(test_mode=True, root_token="the-root-token-of-this-test")
    counters = Counters(server)
    with Consumers(command, counters, tmp_path) as workers:
        # The first worker starts on a lineage, and becomes the leader.
        counters.write_around("roll")
        workers.start("leader")
        workers.catch_up()

        workers.start("doomed")
        counters.write_around("split", "split")
        workers.catch_up()

        def has_doomed_delivered():
            if "doomed" in owners(counters.tables):
                counters.write()
            return any(delivery.consumer == "doomed" for delivery in workers.deliveries())

        workers.wait_until(has_doomed_delivered, "the second worker to take a share")

        for fault in HARMLESS_FAULTS:
            server.add_fault(**fault, table="counters")
        server.add_fault("UpdateItem", "throttle", times=2, table="leases")
        server.add_fault("UpdateItem", "internal_error", times=2, table="leases")
        counters.write_around("roll")
        workers.catch_up()
        workers.wait_until(lambda: not server.faults(), "every fault to be met")

        # The leader's own lock would take two minutes to lapse, which no setting shortens.
        workers.wait_until(lambda: "doomed" in owners(counters.tables), "the second worker to hold a lease")
        counters.write()
        workers.kill("doomed")
        counters.write_around("roll")
        workers.catch_up()

        with workers.paused():
            counters.pass_retention()
            counters.write()
        workers.catch_up()
        counters.check_order_of_each_key(workers.deliveries())
