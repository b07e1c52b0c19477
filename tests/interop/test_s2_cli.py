"""The official `s2` command, unchanged. It is built on the Rust SDK."""

import json
import subprocess

import pytest
from harness.processes import program
from harness.s2 import Basin, client_environment


@pytest.fixture
def s2(secured_server, tmp_path):
    """Runs a command line, and returns its output. One that `fails` returns its complaint."""
    # It must read no config of the user's, and look for no update.
    isolation = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path), "S2_NO_UPDATE_CHECK": "1"}
    path, environment = program("s2"), client_environment(secured_server) | isolation

    def run(line, stdin="", fails=False, **variables):
        options = {"env": environment | variables, "cwd": tmp_path, "input": stdin, "timeout": 120}
        done = subprocess.run([path, *line.split()], capture_output=True, text=True, **options)
        assert (done.returncode != 0) == fails, done.stdout + done.stderr
        return done.stderr if fails else done.stdout

    return run


def stream_config(server, basin, stream):
    return server.http.get(f"/v1/streams/{stream}", headers={"s2-basin": basin}).raise_for_status().json()


@pytest.mark.parametrize("compression", [{}, {"S2_COMPRESSION": "gzip"}, {"S2_COMPRESSION": "zstd"}], ids=str)
def test_an_append_creates_its_stream_with_the_config_on_the_command_line(
    secured_server, s2, name, compression
):
    uri, lines = f"s2://{name}/events", "".join(f"line {n}\n" for n in range(3000))
    s2(f"create-basin {name} --create-stream-on-append --storage-class standard", **compression)
    s2(f"append {uri} --retention-policy 1h --delete-on-empty-min-age 5m", lines, **compression)
    s2(f"append {uri} --retention-policy 2h", "last\n", **compression)

    assert stream_config(secured_server, name, "events") == {
        "storage_class": "standard",
        "retention_policy": {"age": 3600},
        "timestamping": {"mode": "client-prefer", "uncapped": False},
        "delete_on_empty": {"min_age_secs": 300},
    }
    assert s2(f"read {uri} --seq-num 0 --count 3001", **compression) == lines + "last\n"
    assert s2(f"tail {uri} -n 2", **compression) == "line 2999\nlast\n"
    assert s2(f"check-tail {uri}").split()[0] == "3001"
    assert uri in s2(f"list-streams {name}")


def test_a_read_creates_its_stream_with_the_config_on_the_command_line(secured_server, s2, name):
    s2(f"create-basin {name} --create-stream-on-read")
    assert s2(f"read s2://{name}/events --seq-num 0 --count 0 --retention-policy 1h") == ""
    assert stream_config(secured_server, name, "events")["retention_policy"] == {"age": 3600}


def test_fence_and_trim_take_effect(secured_server, s2, name):
    basin, uri = Basin(secured_server, name), f"s2://{name}/s"
    s2(f"create-stream {uri}")
    s2(f"append {uri}", "a\nb\n")
    s2(f"fence {uri} mine")
    assert "mine" in s2(f"append {uri} --fencing-token other", "refused\n", fails=True)
    s2(f"append {uri} --fencing-token mine --match-seq-num 3", "c\n")
    s2(f"trim {uri} 3")
    assert basin.bodies("s") == ["c", "\0" * 7 + "\3"]


def test_apply_creates_and_then_changes_what_a_file_lists(secured_server, s2, name, tmp_path):
    for age, secs in [("1h", 3600), ("1h", 3600), ("2days", 172800)]:
        streams = [{"name": "s", "config": {"retention_policy": age}}]
        basin = {"name": name, "config": {"create_stream_on_read": True}, "streams": streams}
        (tmp_path / "spec.json").write_text(json.dumps({"basins": [basin]}))
        s2("apply --file spec.json --dry-run")
        s2("apply --file spec.json")
        assert stream_config(secured_server, name, "s")["retention_policy"] == {"age": secs}
    assert secured_server.http.get(f"/v1/basins/{name}").json()["create_stream_on_read"]


def test_bench_reads_back_what_it_wrote(secured_server, s2, name):
    Basin(secured_server, name)
    # It fails unless the live read and the later one both have the checksum of the writes.
    s2(f"bench {name} --duration 2s --catchup-delay 0s --target-mibps 1")


def test_an_issued_token_works_within_its_scope_until_it_is_revoked(secured_server, s2, name):
    basin = Basin(secured_server, name, create_stream_on_append=True)
    scope = f"--basins-exact {name} --streams-prefix tenant/ --op-group-perms stream=rw"
    token = s2(f"issue-access-token {name} {scope} --expires-in 1h --auto-prefix-streams").strip()
    assert name in s2(f"list-access-tokens --prefix {name}")

    s2(f"append s2://{name}/s", "x\n", S2_ACCESS_TOKEN=token)
    assert basin.bodies("tenant/s") == ["x"]
    assert "permission_denied" in s2(f"delete-basin {name}", fails=True, S2_ACCESS_TOKEN=token)
    s2(f"revoke-access-token {name}")
    assert "authn" in s2(f"check-tail s2://{name}/s", fails=True, S2_ACCESS_TOKEN=token)
