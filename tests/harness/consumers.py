"""A table whose changes are known, and the consumer programs that must deliver them.

A program appends a line to a shared file for each change: its own name, the shard, the key and the version.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections import Counter, namedtuple

from .tables import create_table

HOUR_MS = 3_600_000
KEYS = [f"key-{number}" for number in range(16)]
Delivery = namedtuple("Delivery", "consumer shard key version")

# One of each fault that costs a consumer no record, at each operation that a running consumer calls.
HARMLESS_FAULTS = [
    {"operation": "GetRecords", "fault": "throttle", "times": 2},
    {"operation": "GetRecords", "fault": "internal_error", "times": 2},
    {"operation": "GetRecords", "fault": "expired_iterator", "times": 2},
    {"operation": "GetRecords", "fault": "trimmed", "times": 1},
    {"operation": "GetRecords", "fault": "empty_page", "times": 3},
    {"operation": "GetRecords", "fault": "delay", "times": 1, "delay_ms": 500},
    {"operation": "GetShardIterator", "fault": "throttle", "times": 1},
    {"operation": "GetShardIterator", "fault": "internal_error", "times": 1},
    {"operation": "DescribeStream", "fault": "throttle", "times": 1},
    {"operation": "DescribeStream", "fault": "internal_error", "times": 1},
]


class Counters:
    """The table `counters`, on a server in test mode. Each round of writes raises every key's version."""

    def __init__(self, server):
        self.server, self.tables = server, server.aws("dynamodb")
        self.arn = create_table(self.tables, "counters", {"id": "S"})
        self.rounds = 0
        # The versions that a consumer must deliver: all but those that expired while it was away.
        self.owed = []

    def write(self):
        self.rounds += 1
        self.owed.append(self.rounds)
        items = [{"id": {"S": key}, "version": {"N": str(self.rounds)}} for key in KEYS]
        puts = [{"PutRequest": {"Item": item}} for item in items]
        assert not self.tables.batch_write_item(RequestItems={"counters": puts})["UnprocessedItems"]

    def write_around(self, *actions):
        """Writes before, between and after rolls and splits."""
        self.write()
        for action in actions:
            self.server.reshard("counters", action)
            self.write()

    def shards(self):
        described = self.server.aws("dynamodbstreams").describe_stream(StreamArn=self.arn)
        assert "LastEvaluatedShardId" not in described["StreamDescription"]
        return {shard["ShardId"] for shard in described["StreamDescription"]["Shards"]}

    def pass_retention(self):
        """Writes a round, and moves the clock until it is gone, together with every shard of today."""
        self.write()
        self.owed.pop()
        old = self.shards()
        self.server.advance_clock(29 * HOUR_MS)
        assert not old & self.shards()

    def missing(self, deliveries):
        owed = {(key, version) for key in KEYS for version in self.owed}
        return owed - {(delivery.key, delivery.version) for delivery in deliveries}

    def check_order_of_each_key(self, deliveries):
        """A change may come again, but never before an earlier change of its key."""
        for key in KEYS:
            versions = dict.fromkeys(delivery.version for delivery in deliveries if delivery.key == key)
            assert [version for version in versions if version in self.owed] == self.owed, key


def repeated(deliveries):
    counts = Counter((delivery.key, delivery.version) for delivery in deliveries)
    return {change for change, count in counts.items() if count > 1}


class Consumers(contextlib.ExitStack):
    """Programs that read `counters`. Each is given its name, the stream's ARN and the shared file."""

    def __init__(self, command, counters, folder):
        super().__init__()
        self.command, self.counters, self.folder = command, counters, folder
        self.output, self.running = folder / "deliveries", {}
        self.output.touch()

    def start(self, name):
        command = [*self.command, name, self.counters.arn, self.output]
        environment = self.counters.server.aws_environment()
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(command, env=environment, cwd=self.folder, stdout=log, stderr=log)
        self.running[name] = self.enter_context(process)
        self.callback(process.kill)

    def kill(self, name):
        process = self.running.pop(name)
        process.kill()
        process.wait()

    @contextlib.contextmanager
    def paused(self):
        for process in self.running.values():
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
        yield
        for process in self.running.values():
            process.send_signal(signal.SIGCONT)

    def deliveries(self):
        lines = [line.split() for line in self.output.read_text().split("\n")[:-1]]
        return [Delivery(consumer, shard, key, int(version)) for consumer, shard, key, version in lines]

    def wait_until(self, condition, what, timeout_secs=180):
        deadline = time.monotonic() + timeout_secs
        while not condition():
            is_alive = all(process.poll() is None for process in self.running.values())
            assert is_alive and time.monotonic() < deadline, f"gave up waiting for {what}\n{self.logs()}"
            time.sleep(0.25)

    def catch_up(self):
        self.wait_until(lambda: not self.counters.missing(self.deliveries()), f"round {self.counters.rounds}")

    def logs(self):
        return "\n".join(f"{log}:\n{log.read_text()[-4000:]}" for log in self.folder.glob("*.log"))
