"""What `tailrace serve` refuses to start with, and the files that it is given."""

import contextlib
import json
import sqlite3
import ssl
import subprocess

import httpx
import pytest
from harness.processes import program, run_tailrace


def refusal(folder, *flags):
    listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
    done = run_tailrace("serve", *listen, *flags, cwd=folder)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--listen", "0.0.0.0:0"], "set TAILRACE_ROOT_TOKEN, or pass --no-auth"),
        (["--listen", "0.0.0.0:0", "--root-token", ""], "set TAILRACE_ROOT_TOKEN"),
        (["--stream-shards", "17"], "`stream_shards` must be a number from 1 to 16"),
        (["--root-token", "secret", "--no-auth"], "`no_auth` must be false"),
        (["--db", "mysql://localhost/db"], "`mysql://` databases are not supported"),
        (["--db", "no/such/folder.db"], "cannot open the database no/such/folder.db"),
        (["--init-file", "missing.json"], "cannot apply missing.json"),
        (["--tls-cert", "missing.pem", "--tls-key", "key.pem"], "cannot read certificates from missing.pem"),
    ],
)
def test_bad_flags_are_refused_with_the_reason(tmp_path, flags, words):
    assert words in refusal(tmp_path, *flags)


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("CREATE TABLE recipes (name)", "not a Tailrace database"),
        ("CREATE VIEW tailrace_format AS SELECT 3 AS version", "format version 3"),
        (None, "not a database"),
    ],
)
def test_a_foreign_or_newer_database_is_refused_and_left_untouched(tmp_path, sql, words):
    path = tmp_path / "tailrace.db"
    if sql:
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.executescript(sql)
    else:
        path.write_text("a letter, and no database at all\n" * 10)
    before = path.read_bytes()
    assert words in refusal(tmp_path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_second_server_is_kept_out_of_a_database(launch, tmp_path):
    assert "another Tailrace process is using it" in refusal(tmp_path, "--db", launch().database)


SPEC = {
    "basins": [
        {
            "name": "from-the-file",
            "config": {"create_stream_on_append": True},
            "streams": [{"name": "café", "config": {"retention_policy": "1h"}}],
        }
    ]
}


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_an_init_file_is_applied_at_each_start(launch, tmp_path, start, newline):
    path = tmp_path / "init.json"
    path.write_text(start + json.dumps(SPEC, indent=2, ensure_ascii=False), encoding="utf-8", newline=newline)
    server = launch(flags=["--init-file", path], root_token="secret")
    server.stop()
    config = server.start().http.get("/v1/streams/café", headers={"s2-basin": "from-the-file"})
    assert config.json()["retention_policy"] == {"age": 3600}


def test_an_init_file_brings_back_a_basin_that_was_being_deleted(launch, tmp_path):
    path = tmp_path / "init.json"
    path.write_text(json.dumps(SPEC))
    server = launch(flags=["--init-file", path])
    # Most kills come before the next sweep.
    for _ in range(5):
        server.http.delete("/v1/basins/from-the-file").raise_for_status()
        server.kill()
        server.start().http.get("/v1/streams/café", headers={"s2-basin": "from-the-file"}).raise_for_status()


def test_an_error_in_an_init_file_names_its_line(tmp_path):
    text = json.dumps(SPEC, indent=2).replace('"1h"', '"soon"')
    (tmp_path / "init.json").write_text(text)
    line = text[: text.index("soon")].count("\n") + 1
    assert f"line {line}" in refusal(tmp_path, "--init-file", "init.json")


def test_tls_offers_both_versions_of_http(launch, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    subprocess.run(
        [program("openssl"), *request, "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    server = launch(flags=["--tls-cert", cert, "--tls-key", key])
    for http2, version in [(True, "HTTP/2"), (False, "HTTP/1.1")]:
        with httpx.Client(
            verify=ssl.create_default_context(cafile=cert), http2=http2, trust_env=False
        ) as client:
            response = client.get(f"https://127.0.0.1:{server.port}/v1/basins")
        assert (response.status_code, response.http_version) == (200, version)
