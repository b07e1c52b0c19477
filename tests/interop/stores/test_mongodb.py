"""Several nodes on MongoDB, a primary that fails, and servers that are not fit for the store."""

import signal

import pytest
from harness.certificates import self_signed
from harness.databases import Mongodb
from harness.databases.load import gets_on, under_load
from harness.databases.mongodb import replica_set
from harness.followers import Followers
from harness.processes import run_tailrace, wait_until
from harness.s2 import Basin
from harness.workload import append, create_stream, read_bodies

pytestmark = pytest.mark.timeout(900)


def test_a_follower_on_one_node_gets_what_is_appended_on_another(node, mongodb):
    url = mongodb.new_database()
    writer, reader = node(url), node(url + "&directConnection=true")
    with under_load(writer) as load, Followers(reader) as followers:
        gets_on(load, "while followed")
        goal = 2 * len(load.appended)
        wait_until(lambda: all(len(seen) >= goal for seen in followers.seen.values()), "the followers")
    followers.check(writer)
    load.check(reader)


def test_a_node_that_is_paused_in_a_transaction_holds_no_other_up_and_loses_nothing(node, mongodb):
    url = mongodb.new_database()
    paused, other = node(url), node(url)
    basin = Basin(other, "bystander", create_stream_on_append=True)
    with under_load(paused) as load:

        def is_caught_in_a_transaction():
            gets_on(load, "between pauses")
            paused.process.send_signal(signal.SIGSTOP)
            try:
                basin.append("events", "meanwhile").raise_for_status()
            finally:
                paused.process.send_signal(signal.SIGCONT)
            return "ending the MongoDB transaction" in other.log.read_text()

        wait_until(is_caught_in_a_transaction, "a pause to fall within a transaction", 240)
    load.check(other)


def test_the_loss_of_the_primary_loses_nothing(node):
    with replica_set() as (members, url):
        direct = run_tailrace("verify", "--db", f"mongodb://{members[0].host}/streams?directConnection=true")
        assert direct.returncode == 1 and "directConnection" in direct.stderr
        writer, reader = node(url), node(url)
        with under_load(writer) as load:
            primary = next(member for member in members if member.is_primary())
            primary.crash()
            gets_on(load, "on the second primary")
            primary.start()
        load.check(reader)


@pytest.mark.parametrize("role, remedy", [("standalone", "mongod --replSet"), ("member", "rs.initiate()")])
def test_a_server_without_transactions_is_refused_with_the_command_that_fixes_it(role, remedy):
    with Mongodb(role) as database:
        done = run_tailrace("serve", "--listen", "127.0.0.1:0", "--db", database.new_database())
    assert done.returncode == 1 and remedy in done.stderr, done.stderr


def test_tls_checks_the_servers_certificate(node, tmp_path):
    (cert, key), (stranger, _) = (
        self_signed(tmp_path, name, is_leaf=True) for name in ["mongodb", "stranger"]
    )
    both = tmp_path / "both.pem"
    both.write_text(cert.read_text() + key.read_text())
    flags = ["--tlsMode", "allowTLS", "--tlsCertificateKeyFile", both, "--tlsCAFile", cert]
    with Mongodb(flags=[*flags, "--tlsAllowConnectionsWithoutCertificates"]) as database:
        url = database.new_database() + "?tls=true&tlsCAFile="
        server = node(f"{url}{cert}")
        create_stream(server)
        append(server, "secret").raise_for_status()
        assert read_bodies(server) == ["secret"]
        done = run_tailrace("verify", "--db", f"{url}{stranger}")
        assert done.returncode == 1 and "certificate" in done.stderr, done.stderr
