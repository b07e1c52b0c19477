"""TLS and passwords on PostgreSQL. Each case is also put to `psql`, which must fare the same."""

import os
import shutil
import subprocess

import pytest
from harness.fixtures import launcher
from harness.postgres.certificates import PASSWORD, present, secured
from harness.processes import TAILRACE, wait_until

UNTRUSTED, MISNAMED = "not signed by a trusted authority", "does not match the host name"


@pytest.fixture(scope="module")
def database(request):
    with secured() as database:
        with launcher(request) as launch:
            launch(database=database.url())
        yield database


@pytest.fixture
def check(database, tmp_path):
    """Both clients must get in, or both be refused, ours with these words. Files are the server's."""

    def check(query, refusal=None, host="db.test", user=f"encrypted:{PASSWORD}", with_psql=True, **variables):
        url = f"postgres://{user}@{host}:{database.port}/postgres?hostaddr=127.0.0.1&{query}".rstrip("&")
        options = {
            "cwd": database.folder,
            "env": {"HOME": str(tmp_path), "PATH": os.environ["PATH"]} | variables,
        }
        options |= {"capture_output": True, "text": True, "timeout": 60}
        if with_psql:
            theirs = subprocess.run([database.bin / "psql", "-Xwc", "SELECT", url], **options)
            assert (theirs.returncode == 0) == (refusal is None), f"psql, {query}: {theirs.stderr}"
        ours = subprocess.run([TAILRACE, "verify", "--db", url], **options)
        assert (ours.returncode == 0) == (refusal is None), f"{query}: {ours.stderr}"
        assert (refusal or "") in ours.stderr and PASSWORD not in ours.stdout + ours.stderr

    return check


@pytest.mark.parametrize(
    ("certificate", "protocol"),
    [(name, "") for name in ["self-signed", "version-1", "chained", "common-name", "modern", "authority"]]
    + [("version-1", "TLSv1.2"), ("chained", "TLSv1.2")],
)
def test_a_certificate_that_libpq_takes_is_taken(database, check, certificate, protocol):
    present(database, certificate, protocol)
    root = "sslrootcert=" + ("self-signed.crt" if certificate == "self-signed" else "root.crt")
    check("")
    check("sslmode=require&channel_binding=require")
    check(f"sslmode=verify-full&{root}")
    check(f"sslmode=verify-ca&{root}", host="elsewhere.test")
    check(f"sslmode=verify-full&{root}", MISNAMED, host="elsewhere.test")
    check("sslmode=verify-ca&sslrootcert=limited.key", "holds none in PEM form")
    check("sslmode=verify-full", "certificate")


@pytest.mark.parametrize(
    ("certificate", "host", "refusal"),
    [
        ("modern", "127.0.0.1", None),
        ("version-1", "DB.test", None),
        ("wildcard", "one.db.test", None),
        ("wildcard", "two.one.db.test", MISNAMED),
        ("wildcard", "db.test", MISNAMED),
        ("version-1", "127.0.0.1", MISNAMED),
        ("renamed", "db.test", MISNAMED),
        ("self-signed", "db.test", UNTRUSTED),
        ("by-a-namesake", "db.test", UNTRUSTED),
        ("by-a-server", "db.test", UNTRUSTED),
        ("too-deep", "db.test", UNTRUSTED),
        ("expired", "db.test", "expired"),
        ("for-clients", "db.test", "not meant for a server"),
        ("out-of-bounds", "db.test", MISNAMED),
        ("out-of-bounds-1", "db.test", "certificate"),
    ],
)
def test_verify_full_checks_the_chain_and_the_name(database, check, certificate, host, refusal):
    present(database, certificate)
    check("sslmode=verify-full&sslrootcert=root.crt", refusal, host)


def test_each_sslmode_encrypts_or_not_as_in_libpq(database, check):
    plain = {"user": f"plain:{PASSWORD}"}
    present(database, None)
    for mode in ["disable", "allow", "prefer"]:
        check(f"sslmode={mode}", **plain)
    check("sslmode=require", "does not support TLS", **plain)

    present(database, "modern")
    check("sslmode=disable", "no encryption")
    check("sslmode=require", "SSL encryption", **plain)
    for mode in ["allow", "prefer"]:
        check(f"sslmode={mode}")
        check(f"sslmode={mode}", **plain)
    for mode in ["prefer", "require", "verify-ca"]:
        check(f"sslmode={mode}&sslrootcert=self-signed.crt", UNTRUSTED)
    check("sslmode=prefer&sslrootcert=self-signed.crt", **plain)
    check("sslmode=verify-ca", "need `sslmode=verify-full`")
    check("sslmode=verify-full&sslrootcert=missing.crt", "cannot read certificates")


def test_the_environment_gives_what_the_url_leaves_out(database, check, tmp_path):
    present(database, "version-1")
    check("", user="encrypted", PGPASSWORD=PASSWORD)
    check("", PGPASSWORD="overruled")
    check("", "PGPASSWORD", user="encrypted")
    check("", "password authentication failed", user="encrypted", PGPASSWORD=f"not-{PASSWORD}")
    check("", "no encryption", PGSSLMODE="disable")
    check("sslmode=require", PGSSLMODE="disable")
    check("", PGSSLMODE="verify-full", PGSSLROOTCERT="root.crt")
    check("", UNTRUSTED, PGSSLMODE="verify-full", PGSSLROOTCERT="self-signed.crt")
    check("", "`sslmode` must be", PGSSLMODE="verify_full")

    default = tmp_path / ".postgresql/root.crt"
    default.parent.mkdir()
    shutil.copy(database.folder / "self-signed.crt", default)
    check("sslmode=require", UNTRUSTED)
    # As an editor on Windows saves it.
    pem = (database.folder / "root.crt").read_text()
    default.write_text(pem[pem.index("-----BEGIN") :] + "\n", encoding="utf-8-sig", newline="\r\n")
    check("sslmode=verify-full")

    # `sslrootcert=system` is newer than some versions of psql.
    present(database, "modern")
    check("sslrootcert=system", with_psql=False, SSL_CERT_FILE="root.crt")
    check("sslrootcert=system", UNTRUSTED, with_psql=False, SSL_CERT_FILE="self-signed.crt")


def test_a_node_serves_over_tls_and_logs_no_password(database, launch):
    present(database, "chained")
    query = f"hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={database.folder}/root.crt"
    url = f"postgres://encrypted:{PASSWORD}@db.test:{database.port}/postgres?{query}"
    node = launch(database=url, flags=["--log-level", "trace"])
    node.http.post("/v1/basins", json={"basin": "over-tls"}).raise_for_status()

    present(database, "expired")
    database.sql(
        database.url(), "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'encrypted'"
    )
    health = wait_until(lambda: "expired" in (text := node.http.get("/health").text) and text, "the cause")
    wait_until(lambda: "expired" in node.log.read_text(), "the cause to be logged")
    assert PASSWORD not in health + node.log.read_text()
