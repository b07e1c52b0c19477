"""Through PgBouncer, session mode works, and the modes that share sessions are refused by name."""

import socket
import subprocess

import pytest
from harness.machine import free_port
from harness.processes import program, run_tailrace, wait_until
from harness.workload import RECORDS, S2_HEADERS, Workload, append


@pytest.fixture
def pooled(postgres):
    """Gives a function from a `pool_mode` to the URL of a new database behind a PgBouncer."""
    running = []

    def start(mode):
        url, port = postgres.new_database(), free_port()
        (postgres.folder / "users").write_text('"postgres" "hunter2"\n')
        (postgres.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = users\npool_mode = {mode}\ndefault_pool_size = 90\n"
        )
        command = [program("pgbouncer"), "--quiet", "pgbouncer.ini"]
        running.append(subprocess.Popen(command, cwd=postgres.folder, user=postgres.user))

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_until(is_listening, "PgBouncer to start")
        return url.replace(f"@127.0.0.1:{postgres.port}", f":hunter2@127.0.0.1:{port}")

    yield start
    for process in running:
        process.kill()
        process.wait()


@pytest.mark.parametrize("host", ["tailrace-postgres", "spin-postgres"])
def test_session_mode_carries_writes_and_notifications(launch, pooled, host):
    url = pooled("session")
    writer, follower = launch(host, database=url), launch(database=url)
    with Workload(writer) as load:
        wait_until(lambda: len(load.appended) > 100 and len(load.put) > 20, "writes")
    assert load.refusals == []
    load.check(follower)

    # Without a notification, each would take the five seconds after which a follower looks again.
    headers = S2_HEADERS | {"accept": "text/event-stream"}
    with follower.http.stream(
        "GET", RECORDS, headers=headers, params={"tail_offset": 0}, timeout=4
    ) as events:
        lines = events.raise_for_status().iter_lines()
        for body in ["one", "two", "three"]:
            append(writer, body).raise_for_status()
            assert body in next(line for line in lines if '"records"' in line)
    assert run_tailrace("verify", "--db", url).returncode == 0


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_a_mode_that_shares_sessions_is_refused(pooled, mode):
    url = pooled(mode)
    for command in (["serve", "--listen", "127.0.0.1:0"], ["verify"]):
        done = run_tailrace(*command, "--db", url)
        assert done.returncode == 1 and "`pool_mode` to `session`" in done.stderr, done.stderr


def test_under_spin_transaction_mode_fails_by_name_and_loses_nothing(launch, pooled, postgres):
    url = pooled("transaction")
    direct = launch(database=postgres.url(url.rpartition("/")[2].partition("?")[0]))
    load = Workload(direct)
    load.server = launch("spin-postgres", database=url)
    with load:
        wait_until(lambda: "`pool_mode` to `session`" in str(load.refusals), "a statement to go astray")
    load.check(direct)


def test_a_wrong_password_is_named(pooled):
    done = run_tailrace("verify", "--db", pooled("session").replace("hunter2", "hunter3"))
    assert done.returncode == 1 and "authentication failed" in done.stderr and "hunter" not in done.stderr
