"""What `tailrace serve` refuses to start with, and the files that it is given."""

import contextlib
import json
import shutil
import sqlite3
import ssl

import httpx
import pytest
from harness.certificates import self_signed
from harness.metrics import metrics
from harness.processes import ROOT, run_tailrace, wait_until
from harness.s2 import bearer
from harness.workload import Workload

SECRET = "hunter2"


def refusal(folder, *flags, exit_code=1, **variables):
    """The message of a start that must fail, show no secret, and leave the folder as it was."""
    listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = run_tailrace("serve", *listen, *flags, cwd=folder, variables=variables)
    assert done.returncode == exit_code, done.stdout + done.stderr
    assert SECRET not in done.stdout + done.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    return done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--listen", "0.0.0.0:0"], "set TAILRACE_ROOT_TOKEN, or pass --no-auth"),
        (["--listen", "0.0.0.0:0", "--root-token", ""], "set TAILRACE_ROOT_TOKEN"),
        (["--listen", "3142"], "expected HOST:PORT"),
        (["--stream-shards", "17"], "`stream_shards` must be a number from 1 to 16"),
        (["--root-token", SECRET, "--no-auth"], "`no_auth` must be false"),
        (["--db", "mysql://localhost/db"], "`mysql://` databases are not supported"),
        (["--root-token", f"{SECRET} "], "`root_token` must be printable"),
        (
            ["--root-token-file", SECRET],
            "--root-token-file (TAILRACE_ROOT_TOKEN_FILE): the file that it names cannot",
        ),
        (["--root-token", SECRET, "--root-token-file", "token"], "are both set"),
        (["--db", ":memory:", "--region", "us east"], "`region` must be"),
        (["--cors-origins", "https://*example.com"], "`cors_origins` must be"),
        (
            ["--db", f"host=127.0.0.1 dbname=x password={SECRET}"],
            "--db (TAILRACE_DB): it looks like a connection",
        ),
        (["--db", f"postgress://me:{SECRET}@127.0.0.1/x"], "`postgress://` databases are not supported"),
        (["--db", f"postgres:me:{SECRET}@127.0.0.1"], "--db (TAILRACE_DB): it looks like a mistyped URL"),
        (["--db", f"postgres://me:{SECRET}@127.0.0.1:port/x"], "cannot open the PostgreSQL database"),
        (["--db-file", f"postgres://me:{SECRET}@127.0.0.1/x"], "--db-file (TAILRACE_DB_FILE)"),
        (["--db", "no/such/folder.db"], "cannot open the database no/such/folder.db"),
        (["--init-file", "missing.json"], "cannot apply missing.json"),
        (["--tls-cert", "missing.pem", "--tls-key", "key.pem"], "cannot read certificates from missing.pem"),
    ],
)
def test_bad_flags_are_refused_with_the_reason(tmp_path, flags, words):
    assert words in refusal(tmp_path, *flags)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"TAILRACE_ROOT_TOKEN": ""}, "(TAILRACE_ROOT_TOKEN) is empty"),
        ({"TAILRACE_DB": ""}, "(TAILRACE_DB): it is empty"),
        ({"TAILRACE_ROOT_TOKN": SECRET}, "did you mean TAILRACE_ROOT_TOKEN?"),
        ({"TAILRCE_ROOT_TOKEN": SECRET}, "did you mean TAILRACE_ROOT_TOKEN?"),
        ({"tailrace_root_token_file": SECRET}, "did you mean TAILRACE_ROOT_TOKEN_FILE?"),
        ({"TAILRACE_DATABASE_URL": SECRET}, "did you mean TAILRACE_DB?"),
        ({"TAILRACE_DB": "a.db", "TAILRACE_DB_FILE": "url"}, "are both set"),
    ],
)
def test_empty_and_misspelt_variables_are_refused(tmp_path, variables, words):
    assert words in refusal(tmp_path, **variables)


def test_other_variables_are_only_named_and_a_flag_comes_before_a_variable(launch):
    variables = ["TAILRACE_SERVICE_HOST=x", f"TAILRACE_DATABASE_URL={SECRET}", "TAILRACE_DB_FILE=missing"]
    log = launch(prefix=["env", *variables]).log.read_text()
    assert "TAILRACE_SERVICE_HOST" in log and "TAILRACE_DATABASE_URL" in log and SECRET not in log


def test_a_secret_that_lost_its_quotes_is_not_shown(tmp_path):
    assert "a value with no flag" in refusal(tmp_path, "--db", "host=db", f"password={SECRET}", exit_code=2)


@pytest.mark.parametrize(
    ("flag", "content", "words"),
    [
        ("--root-token-file", b"\n", "the file is empty"),
        ("--root-token-file", f"# ours\n{SECRET}\n".encode(), "more than one line"),
        ("--root-token-file", f"TAILRACE_ROOT_TOKEN={SECRET}\n".encode(), "the value alone"),
        ("--root-token-file", f'"{SECRET}"\n'.encode(), "no quotes"),
        ("--root-token-file", SECRET.encode("utf-16"), "UTF-16"),
        ("--root-token-file", SECRET.encode() * 5000, "over 16384 bytes"),
        ("--db-file", SECRET.encode(), "a whole URL"),
        ("--db-file", f"password={SECRET}".encode(), "connection string"),
        ("--db-file", b"SQLite format 3\0", "that is for --db"),
        ("--init-file", b'{\n// ours\n"basins": []}', "a comment at line 2"),
        ("--init-file", b"basins:\n  - name: my-basin\n", "is YAML"),
        ("--init-file", b'{"basins": [{"name": "short"}]}', "8 to 48 bytes"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_file_is_refused_with_its_flag_and_the_cause(tmp_path, flag, content, words):
    (tmp_path / "file").write_bytes(content)
    message = refusal(tmp_path, flag, "file")
    assert flag in message and words in message


@pytest.mark.parametrize("flags", [["--region", "us east"], ["--init-file", "init.yml"]])
def test_a_refused_start_does_not_upgrade_the_database(tmp_path, flags):
    shutil.copy(ROOT / "tests/component/formats/1.db", tmp_path / "tailrace.db")
    (tmp_path / "init.yml").write_text("basins: []")
    assert flags[0].strip("-") in refusal(tmp_path, *flags)


@pytest.mark.parametrize("form", ["{}", "{}\n", "\ufeff{}\r\n", "{} \n\n"])
def test_a_token_file_may_be_saved_in_any_usual_way(launch, tmp_path, form):
    (tmp_path / "token").write_bytes(form.format(SECRET).encode())
    server = launch(root_token_file=tmp_path / "token")
    statuses = [
        server.http.get("/v1/basins", headers=bearer(token)).status_code for token in [SECRET, "other"]
    ]
    assert statuses == [200, 401]


def test_the_database_url_may_come_from_a_file(launch, tmp_path):
    (tmp_path / "url").write_text(launch("tailrace-postgres").database + "\n")
    done = run_tailrace("verify", cwd=tmp_path, variables={"TAILRACE_DB_FILE": "url"})
    assert "found nothing wrong" in done.stdout, done.stderr


def test_a_database_in_memory_serves_both_apis_and_leaves_nothing(launch):
    server = launch(database=":memory:")
    with Workload(server) as workload:
        wait_until(lambda: len(workload.appended) > 50 and len(workload.put) > 20, "writes")
    assert workload.check(server) and not workload.refusals
    assert metrics(server)["sync_duration_seconds_count"] == 0
    assert (server.stop(), list(server.folder.iterdir())) == (0, [server.log])
    assert server.start().http.get("/v1/basins").json()["basins"] == []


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
    assert words in refusal(tmp_path)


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
    cert, key = self_signed(tmp_path, "test")
    server = launch(flags=["--tls-cert", cert, "--tls-key", key])
    for http2, version in [(True, "HTTP/2"), (False, "HTTP/1.1")]:
        with httpx.Client(
            verify=ssl.create_default_context(cafile=cert), http2=http2, trust_env=False
        ) as client:
            response = client.get(f"https://127.0.0.1:{server.port}/v1/basins")
        assert (response.status_code, response.http_version) == (200, version)


@pytest.mark.parametrize(
    ("settings", "access"),
    [
        ({}, "open to this machine"),
        ({"no_auth": True}, "open to everyone"),
        ({"root_token": SECRET}, "with credentials"),
    ],
)
def test_the_greeting_says_who_is_served(launch, settings, access):
    assert f"Access:  {access}" in launch(**settings).log.read_text()
