"""How Spin itself connects to PostgreSQL: TLS, passwords, and what its errors really look like."""

import re

import pytest
from harness.postgres.certificates import PASSWORD, present, secured
from harness.processes import ROOT
from harness.workload import append, create_stream, read_bodies


@pytest.fixture(scope="module")
def database():
    with secured() as database:
        yield database


def test_the_manuals_example_runs_and_each_refusal_names_its_cause(database, launch):
    example = re.search(r"SPIN_VARIABLE_DATABASE_URL='(.*)'", (ROOT / "docs/spin.md").read_text())[1]
    place = f"encrypted:{PASSWORD}@127.0.0.1:{database.port}/postgres"
    url = example.replace("tailrace:PASSWORD@db.example.com/tailrace", place)
    assert place in url
    node = launch("spin-postgres", database=url, prefix=["env", f"SSL_CERT_FILE={database.folder}/root.crt"])

    def is_refused(words):
        answer = node.http.post("/v1/basins", json={"basin": "refused-basin"})
        assert answer.status_code == 500 and words in answer.text, answer.text
        assert PASSWORD not in answer.text + node.log.read_text()

    present(database, None)
    is_refused("does not support TLS")
    present(database, "self-signed")
    is_refused("SSL_CERT_FILE")
    present(database, "modern")
    database.sql(database.url(), "ALTER ROLE encrypted PASSWORD 'another'")
    is_refused("password authentication failed")

    database.sql(database.url(), f"ALTER ROLE encrypted PASSWORD '{PASSWORD}'")
    create_stream(node)
    append(node, "encrypted").raise_for_status()
    assert read_bodies(node) == ["encrypted"]


def test_a_write_that_finds_the_lock_table_full_is_tried_again(postgres, launch):
    url = postgres.new_database()
    node = launch("spin-postgres", database=url)
    create_stream(node)
    postgres.sql(
        url,
        """CREATE SEQUENCE writes;
        CREATE FUNCTION overflow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF position('marked' IN NEW.value) > 0 AND nextval('writes') = 1 THEN
                PERFORM pg_advisory_xact_lock(n) FROM generate_series(1, 1000000) AS n;
            END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER overflow BEFORE INSERT ON tailrace_entries FOR EACH ROW EXECUTE FUNCTION overflow()""",
    )
    append(node, "marked").raise_for_status()
    assert "out of shared memory" in (postgres.folder / "log").read_text()
    assert read_bodies(node) == ["marked"]
