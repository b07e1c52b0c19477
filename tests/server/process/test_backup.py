"""`tailrace backup`, and serving what it wrote."""

import shutil

from harness.processes import run_tailrace, wait_until
from harness.workload import Workload, append, create_stream, read_bodies


def test_a_backup_taken_under_load_has_all_that_was_acknowledged_before_it(launch, tmp_path):
    server, backup = launch(), tmp_path / "backup.db"
    with Workload(server) as workload:
        wait_until(lambda: len(workload.appended) > 200 and workload.put, "writes")
        appended, put = dict(workload.appended), set(workload.put)
        done = run_tailrace("backup", "--db", server.database, backup)
    assert done.returncode == 0, done.stderr
    assert workload.refusals == []

    restored = launch(database=backup)
    workload.check(restored, appended, put)
    append(restored, "it takes writes").raise_for_status()


def test_a_backup_copied_over_a_crashed_database_is_kept_from_its_log(launch, tmp_path):
    database, backup = tmp_path / "live.db", tmp_path / "backup.db"
    server = launch(database=database)
    create_stream(server)
    append(server, "before").raise_for_status()
    assert run_tailrace("backup", "--db", database, backup).returncode == 0
    append(server, "after").raise_for_status()
    server.kill()
    shutil.copyfile(backup, database)

    done = run_tailrace("serve", "--listen", "127.0.0.1:0", "--db", database)
    assert (done.returncode, database.read_bytes()) == (1, backup.read_bytes())
    assert "live.db-wal is left from another database" in done.stderr
    (tmp_path / "live.db-wal").unlink()
    assert read_bodies(server.start()) == ["before"]


def test_a_backup_overwrites_nothing_and_creates_no_source(launch, tmp_path):
    precious, missing = tmp_path / "precious", tmp_path / "missing.db"
    precious.write_text("keep")
    done = run_tailrace("backup", "--db", launch().database, precious)
    assert (done.returncode, precious.read_text()) == (1, "keep")
    assert "already exists" in done.stderr

    done = run_tailrace("backup", "--db", missing, tmp_path / "copy.db")
    assert done.returncode == 1
    assert "no such file" in done.stderr
    assert list(tmp_path.iterdir()) == [precious]
