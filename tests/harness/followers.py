"""A follower and a long poll that stay with a stream through faults, and the check of what they saw."""

import json
import time

import httpx

from .threads import Repeating
from .workload import RECORDS, S2_HEADERS, read_bodies


class Followers(Repeating):
    """They read until the `with` block ends, and each goes on from its last record when it is cut off."""

    def __init__(self, server):
        self.client = httpx.Client(base_url=server.url, headers=S2_HEADERS, timeout=60, trust_env=False)
        self.seen = {self.follow: [], self.poll: []}
        super().__init__(self.seen)

    def __exit__(self, *_):
        super().__exit__()
        self.client.close()

    def repeat(self, read):
        seen = self.seen[read]
        while self.running:
            try:
                for batch in read({"seq_num": len(seen), "wait": 1}):
                    seen += [(record["seq_num"], record["body"]) for record in batch.get("records", [])]
                    if not self.running:
                        return
            except httpx.TransportError:
                time.sleep(0.005)

    def follow(self, params):
        with self.client.stream(
            "GET", RECORDS, params=params, headers={"accept": "text/event-stream"}
        ) as events:
            yield from (json.loads(line[6:]) for line in events.iter_lines() if line.startswith("data: {"))

    def poll(self, params):
        yield self.client.get(RECORDS, params=params).json()

    def check(self, server):
        """Each saw the start of the stream as it now is, with no gap and no repeat."""
        stored = list(enumerate(read_bodies(server)))
        for seen in self.seen.values():
            assert seen and seen == stored[: len(seen)]
