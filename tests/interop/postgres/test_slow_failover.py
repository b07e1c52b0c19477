"""Failovers that take a while: a primary that falls silent or becomes read-only, and nodes under Spin."""

import contextlib

from harness.postgres.failover import loses_nothing, replicated
from harness.processes import run_tailrace, wait_until
from harness.workload import append, create_stream, read_bodies


def test_a_primary_that_falls_silent_is_left(launch):
    with replicated() as pair:
        writer, reader = launch(database=pair.url), launch(database=pair.url)
        with contextlib.ExitStack() as thaw, loses_nothing(writer, reader):
            thaw.enter_context(pair.primary.frozen())
            pair.standby.promote()


def test_a_standby_is_only_read_and_a_switchover_moves_every_connection(launch):
    with replicated() as pair:
        pair.primary.configure(synchronous_commit="remote_apply")
        writer, reader = launch(database=pair.url), launch(database=pair.url)
        create_stream(writer)
        append(writer, "before").raise_for_status()
        assert read_bodies(reader) == ["before"]

        for url in (pair.standby_url, f"{pair.standby_url}&target_session_attrs=any"):
            refused = run_tailrace("serve", "--listen", "127.0.0.1:0", "--db", url)
            assert refused.returncode == 1 and "the server is a standby" in refused.stderr
        for url in (pair.standby_url, pair.url, f"{pair.url}&target_session_attrs=standby"):
            verified = run_tailrace("verify", "--db", url)
            assert verified.returncode == 0, verified.stderr

        # The old primary stays up, and would go on answering reads with what it has.
        pair.primary.configure(default_transaction_read_only="on")
        pair.standby.promote()
        append(writer, "after").raise_for_status()
        assert read_bodies(writer) == ["before", "after"]
        sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tailrace'"
        wait_until(lambda: pair.primary.sql(pair.primary.url(), sessions) == "0", "both nodes to leave")
        assert read_bodies(reader) == ["before", "after"]


def test_spin_follows_a_promotion_under_load(launch):
    with replicated() as pair:
        writer, reader = launch("spin-postgres", database=pair.url), launch(database=pair.url)
        with loses_nothing(writer, reader):
            pair.primary.crash()
            wait_until(lambda: writer.http.get("/health").status_code == 503, "Spin to be busy")
            assert writer.http.get("/health").status_code == 503
            pair.standby.promote()


def test_spin_leaves_a_primary_that_has_become_read_only(launch):
    with replicated() as pair:
        node = launch("spin-postgres", database=pair.url)
        create_stream(node)
        append(node, "before").raise_for_status()
        pair.primary.configure(default_transaction_read_only="on")
        pair.standby.promote()
        append(node, "after").raise_for_status()
        wait_until(lambda: append(node, "more").is_success and "after" in read_bodies(node), "Spin to move")
        assert read_bodies(launch(database=pair.standby_url))[:3] == ["before", "after", "more"]
