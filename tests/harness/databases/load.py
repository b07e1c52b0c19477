"""A load that must go on through faults of a database or of a node. Only the Python tests use this."""

import contextlib

from ..processes import wait_until
from ..workload import Workload


def with_short_lease(url):
    """A node that is killed on Cassandra is then replaced soon."""
    return url + "?lease_secs=3" if url.startswith("cassandra") else url


def gets_on(load, when):
    goals = len(load.appended) + 20, len(load.put) + 10
    wait_until(lambda: len(load.appended) >= goals[0] and len(load.put) >= goals[1], f"writes {when}", 120)


@contextlib.contextmanager
def under_load(server, **options):
    """It must get on before and after the block, meet only retryable errors, and lose nothing."""
    with Workload(server, **options) as load:
        gets_on(load, "at the start")
        yield load
        gets_on(load, "at the end")
    assert all(status >= 500 or "Throttling" in str(answer) for status, answer in load.refusals)
    load.check(server)
