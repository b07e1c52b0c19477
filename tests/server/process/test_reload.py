"""SIGHUP: a new certificate and a new root token, while connections stay."""

import contextlib
import json
import shutil
import signal
import ssl

import httpx
import pytest
from harness.certificates import self_signed
from harness.metrics import metrics
from harness.processes import wait_until
from harness.s2 import Basin, bearer, issue, sse_events
from harness.workload import Workload


def reload(server, words):
    """Returns once the log has these words one more time."""
    before = server.log.read_text().count(words)
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: server.log.read_text().count(words) > before, words)


def next_body(events):
    return json.loads(next(event for event in events if event["event"] == "batch")["data"])["records"][0][
        "body"
    ]


def test_with_nothing_to_reload_no_request_notices(launch):
    server = launch()
    with Workload(server) as workload:
        for _ in range(3):
            seen = len(workload.appended)
            reload(server, "no certificate or token file to reload")
            wait_until(lambda seen=seen: len(workload.appended) > seen, "more appends")
    assert workload.check(server) and not workload.refusals


def test_new_connections_get_the_new_certificate_and_a_bad_one_changes_nothing(launch, tmp_path):
    old, new, live = (self_signed(tmp_path, name) for name in ["old", "new", "live"])

    def install(cert, key):
        shutil.copy(cert, live[0]), shutil.copy(key, live[1])

    def client(cert):
        trust = ssl.create_default_context(cafile=cert)
        return httpx.Client(
            base_url=f"https://127.0.0.1:{server.port}", verify=trust, http2=True, trust_env=False
        )

    install(*old)
    server = launch(flags=["--tls-cert", live[0], "--tls-key", live[1]])
    server.http = client(old[0])
    basin = Basin(server, "reloaded", create_stream_on_read=True)
    with contextlib.closing(server.http), basin.follow("s", seq_num=0) as response:
        events = sse_events(response)
        for spoil in [lambda: install(new[0], old[1]), lambda: live[0].write_text(""), live[1].unlink]:
            install(*new), spoil()
            reload(server, "cannot reload the certificate")
            with client(old[0]) as fresh:
                assert fresh.get("/health").status_code == 200
        assert metrics(server)["reload_failing"] == 1

        install(*new)
        reload(server, "reloaded the certificate")
        with client(new[0]) as fresh:
            assert fresh.get("/health").status_code == 200
        with client(old[0]) as fresh, pytest.raises(httpx.ConnectError):
            fresh.get("/health")
        basin.append("s", "same connection").raise_for_status()
        assert (next_body(events), metrics(server)["reload_failing"]) == ("same connection", 0)


def test_a_new_root_token_takes_over_and_a_bad_one_changes_nothing(launch, tmp_path):
    path = tmp_path / "token"
    path.write_text("old-secret\n")
    server = launch(flags=["--root-token-file", path])
    server.http.headers.update(bearer("old-secret"))
    basin, issued = (
        Basin(server, "reloaded", create_stream_on_read=True),
        issue(server, {"ops": ["list-basins"]}),
    )

    def admitted():
        tokens = ["old-secret", "new-secret", issued, "wrong"]
        return [token for token in tokens if server.http.get("/v1/basins", headers=bearer(token)).is_success]

    with basin.follow("s", seq_num=0) as response:
        for spoil in [
            lambda: path.write_text("\n"),
            lambda: path.write_text("new-secret and more"),
            path.unlink,
        ]:
            spoil()
            reload(server, "cannot reload the root token")
            assert admitted() == ["old-secret", issued]

        path.write_text("new-secret\n")
        reload(server, "reloaded the root token")
        assert admitted() == ["new-secret", issued]
        assert server.aws("dynamodb", secret="new-secret").list_tables()["TableNames"] == []
        server.http.headers.update(bearer("new-secret"))
        basin.append("s", "still followed").raise_for_status()
        assert next_body(sse_events(response)) == "still followed"

    # The server's own sweep has the new token too.
    basin.request("DELETE", "/v1/streams/s").raise_for_status()
    wait_until(lambda: not basin.streams(), "the sweep")
    assert "-secret" not in server.log.read_text() and "sweep failed" not in server.log.read_text()
