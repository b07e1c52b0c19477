"""The lease on Cassandra: a node that stands by, takeovers, and an old holder that comes back."""

import contextlib
import json
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from harness.databases import Cassandra
from harness.databases.cassandra import cluster
from harness.databases.daemon import name_in
from harness.databases.load import gets_on, under_load, with_short_lease
from harness.processes import run_tailrace, wait_until
from harness.server import Server
from harness.workload import Workload, append, create_stream, read_bodies

pytestmark = pytest.mark.timeout(900)


def health(server):
    with contextlib.suppress(httpx.TransportError):
        return server.http.get("/health").status_code


@pytest.fixture
def standby(tmp_path_factory):
    """Starts a node beside the holder of the lease."""
    with contextlib.ExitStack() as stack:

        def start(url):
            server = Server("tailrace", tmp_path_factory.mktemp("standby"), url)
            stack.callback(server.http.close)
            stack.callback(server.kill)
            server.spawn()
            wait_until(lambda: health(server) == 503, "the node to stand by")
            return server

        yield start


def takes_over(server):
    wait_until(lambda: health(server) == 200, "the takeover")


class Wire:
    """Passes connections on to Cassandra. While `is_open` is clear, what the node sends is held back."""

    def __init__(self, port):
        self.target, self.is_open = ("127.0.0.1", port), threading.Event()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        # What makes it close by itself: it holds back the first message that this accepts, and all after it.
        self.closes_on = lambda data: False
        self.is_open.set()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.create_connection(self.target)
                threading.Thread(target=self.carry, args=[near, far, True], daemon=True).start()
                threading.Thread(target=self.carry, args=[far, near, False], daemon=True).start()

    def carry(self, source, sink, is_from_node):
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 20):
                if is_from_node:
                    if self.closes_on(data):
                        self.is_open.clear()
                    self.is_open.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def close(self):
        self.is_open.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def test_a_node_stands_by_and_says_so_until_the_holder_stops(node, standby, cassandra):
    # The lease is too long to lapse in this test, so it must be handed over.
    url = cassandra.new_database() + "?lease_secs=300"
    holder = node(url)
    create_stream(holder)
    leaving, staying = standby(url), standby(url)
    refusal = append(staying, "refused")
    assert (refusal.status_code, refusal.json()["code"]) == (503, "unavailable")
    assert "standing by" in refusal.json()["message"]
    assert leaving.stop() == 0
    append(holder, "before").raise_for_status()
    assert holder.stop() == 0
    takes_over(staying)
    append(staying, "after").raise_for_status()
    assert read_bodies(staying) == ["before", "after"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "paused"])
def test_a_takeover_under_load_loses_nothing(node, standby, cassandra, how):
    url = with_short_lease(cassandra.new_database())
    old = node(url)
    with Workload(old, padding_bytes=2000) as load:
        new = standby(url)
        gets_on(load, "before the takeover")
        old.process.send_signal(how)
        takes_over(new)
        # Enough for the new holder to replace the tree that the old one knows.
        for n in range(80):
            body = {"records": [{"body": body} for body in load.batch(f"new-{n}")]}
            ack = new.http.post("/v1/streams/events/records", json=body, headers={"s2-basin": "workload"})
            load.appended[f"new-{n}"] = ack.raise_for_status().json()["start"]["seq_num"]
        old.process.send_signal(signal.SIGCONT)
        if how == signal.SIGSTOP:
            assert health(old) == 503
            wait_until(lambda: "standing by" in old.log.read_text(), "the old holder to stand by")
    load.check(new)
    assert run_tailrace("verify", "--db", url).returncode == 0
    if how == signal.SIGSTOP:
        assert new.stop() == 0
        takes_over(old)
        load.check(old)


def test_a_commit_that_reaches_cassandra_after_a_takeover_is_not_applied(node, standby, cassandra):
    url = with_short_lease(cassandra.new_database())
    with contextlib.closing(Wire(cassandra.port)) as wire, ThreadPoolExecutor() as threads:
        old = node(url.replace(f":{cassandra.port}/", f":{wire.port}/"))
        create_stream(old)
        append(old, "before").raise_for_status()
        new, sent = standby(url), bytearray()

        def is_the_commit(data):
            """The group has gone to the journal's table, and this would have the head name it."""
            sent.extend(data)
            return b"too late" in sent and b'"journal":' in data

        wire.closes_on = is_the_commit
        late = threads.submit(append, old, "too late")
        takes_over(new)
        assert not wire.is_open.is_set()
        append(new, "after").raise_for_status()
        wire.closes_on = lambda data: False
        wire.is_open.set()
        assert late.result().status_code >= 500
        wait_until(lambda: "standing by" in old.log.read_text(), "the old holder to stand by")
        time.sleep(1)
        append(new, "last").raise_for_status()
        old.kill()
    # A new node has only the keyspace to go by.
    assert new.stop() == 0
    assert read_bodies(new.start()) == ["before", "after", "last"]
    assert run_tailrace("verify", "--db", url).returncode == 0


def test_the_loss_of_one_replica_and_then_another_loses_nothing(node):
    with cluster() as (members, url):
        server = node(url)
        with under_load(server, padding_bytes=2000) as load:
            members[0].crash()
            gets_on(load, "without the first replica")
            members[0].start()
            members[1].crash()
        assert server.stop() == 0
        load.check(server.start())


def test_a_keyspace_that_skips_the_commit_log_is_refused(cassandra):
    url = cassandra.new_database()
    cassandra.run(f"ALTER KEYSPACE {name_in(url)} WITH durable_writes = false")
    done = run_tailrace("serve", "--listen", "127.0.0.1:0", "--db", url)
    assert done.returncode == 1 and "durable_writes = true" in done.stderr, done.stderr


def test_a_copy_gives_up_on_a_lease_that_is_held(launch, node, cassandra):
    source, url = launch(), cassandra.new_database()
    assert source.stop() == node(url).stop() == 0
    held = {
        "holder": 1,
        "lease_ms": 300_000,
        "term": 1,
        "next": 0,
        "journal": [],
        "garbage": [],
        "leftovers": [],
    }
    cassandra.ask(url, f"UPDATE tailrace_head SET state = '{json.dumps(held)}' WHERE id = 0 IF EXISTS")
    done = run_tailrace("copy", source.database, url)
    assert done.returncode == 1 and "its lease could not be taken" in done.stderr, done.stderr


def test_a_missing_keyspace_and_a_cluster_that_does_not_sync_are_refused_with_the_remedy(node):
    with Cassandra(commitlog_sync="periodic", commitlog_sync_period="10s") as cassandra:
        url = cassandra.new_database()
        for wrong, remedy in [(url + "_absent", "CREATE KEYSPACE"), (url, "commitlog_sync: batch")]:
            done = run_tailrace("serve", "--listen", "127.0.0.1:0", "--db", wrong)
            assert done.returncode == 1 and remedy in done.stderr, done.stderr
        assert cassandra.fingerprint(url) == "{}"
        create_stream(node(url + "?commitlog_sync=periodic"))
