"""A primary and its synchronous standby, and a load that must outlive the one by moving to the other."""

import contextlib

from ..processes import wait_until
from ..workload import Workload
from . import Postgres


class Pair:
    def __init__(self, primary, standby, url):
        self.primary, self.standby = primary, standby
        # The standby comes first, so that a node has to pass it over.
        self.url = url.replace("@", f"@127.0.0.1:{standby.port},")
        self.standby_url = url.replace(f":{primary.port}/", f":{standby.port}/")


@contextlib.contextmanager
def replicated():
    with Postgres() as primary:
        url = primary.new_database()
        with Postgres(primary) as standby:
            yield Pair(primary, standby, url)


@contextlib.contextmanager
def loses_nothing(writer, reader):
    """One node takes writes before, during and after the block. Both must show all that it acknowledged."""

    def gets_on(when):
        goals = len(load.appended) + 20, len(load.put) + 10
        wait_until(lambda: len(load.appended) >= goals[0] and len(load.put) >= goals[1], f"writes {when}")

    with Workload(writer) as load:
        gets_on("on the first primary")
        yield load
        gets_on("on the second primary")
    assert all(status >= 500 or "Throttling" in str(answer) for status, answer in load.refusals)
    wait_until(lambda: reader.http.get("/health").status_code == 200, "the other node to follow")
    assert load.check(writer) == load.check(reader)
