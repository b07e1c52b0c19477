"""`tailrace health`."""

import httpx
import pytest
from harness.commands import Commands
from harness.nginx import certificate
from harness.relay import relay


@pytest.mark.once_per_host
def test_it_needs_no_token_and_fails_once_the_server_is_gone(start_server):
    server = start_server(root_token="a-root-token")
    ways = [Commands(TAILRACE_ENDPOINT=server.url), Commands(TAILRACE_LISTEN=f"0.0.0.0:{server.port}")]
    assert [commands.run("health") for commands in ways] == [("OK\n", "")] * 2
    server.stop()
    for commands in ways:
        assert f"no answer from 127.0.0.1:{server.port}" in commands.refusal("health")


def test_only_its_own_server_may_have_a_certificate_for_another_name(launch, tmp_path):
    cert, key = certificate(tmp_path, "DNS:tailrace.example.com")
    address = f"127.0.0.1:{launch(flags=['--tls-cert', cert, '--tls-key', key]).port}"
    assert Commands(TAILRACE_LISTEN=address, TAILRACE_TLS_CERT=cert).run("health")[0] == "OK\n"
    assert "certificate" in Commands(SSL_CERT_FILE=cert).refusal("health", "--endpoint", f"https://{address}")


def test_an_answer_that_is_not_ok_is_a_failure(launch):
    server = launch()
    for answer, said in [
        (httpx.Response(503, json={"code": "unavailable", "message": "no store"}), "unavailable: no store"),
        (httpx.Response(502, text="<html>"), "502 Bad Gateway"),
        (httpx.Response(200, text="<html>"), "is not Tailrace"),
    ]:
        with relay(server, lambda *_, answer=answer: answer) as url:
            assert said in Commands(TAILRACE_ENDPOINT=url).refusal("health")
