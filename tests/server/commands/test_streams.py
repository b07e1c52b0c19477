"""`tailrace export` and `import` on streams."""

import base64
import re
import time
import uuid
from pathlib import Path

import httpx
import pytest
from harness.commands import Commands, to_lines
from harness.processes import wait_until
from harness.relay import relay
from harness.s2 import Basin, issue, stream_path

pytestmark = pytest.mark.once_per_host

BINARY = {"s2-format": "base64"}
ODD_NAME = "a/b c+%é?#"


def b64(data):
    return base64.b64encode(data).decode()


def put(basin, stream, records, headers=None):
    basin.request(
        "POST", stream_path(stream, "/records"), headers, json={"records": records}
    ).raise_for_status()


def stored(basin, stream, headers=None):
    """All the records of a stream, in base64, as the API itself gives them."""
    records, start = [], 0
    while (page := basin.read(stream, BINARY | (headers or {}), seq_num=start)).status_code != 416:
        records += page.raise_for_status().json()["records"]
        start = records[-1]["seq_num"] + 1
    return records


def numbered(count, stream="s"):
    return [{"stream": stream, "timestamp": 1000 + n, "body": f"r{n}"} for n in range(count)]


def bodies(basin, stream="s"):
    return [base64.b64decode(record["body"]).decode() for record in stored(basin, stream)]


@pytest.fixture
def commands(secured_server):
    return Commands.of(secured_server)


@pytest.fixture
def source(secured_server, name):
    return Basin(secured_server, name + "-from", create_stream_on_append=True)


@pytest.fixture
def target(secured_server, name):
    return Basin(secured_server, name + "-to")


def test_streams_move_with_their_configs_headers_bytes_and_times(commands, source, target, tmp_path):
    source.create("in/empty", retention_policy={"infinite": {}}, delete_on_empty={"min_age_secs": 600})
    source.create("in/arrival", timestamping={"mode": "arrival"})
    source.create("in/future", timestamping={"uncapped": True})
    put(source, "in/arrival", [{"body": "then"}])
    put(source, "in/future", [{"timestamp": 0}, {"timestamp": 2**64 - 1}])
    put(
        source,
        "in/" + ODD_NAME,
        [{"timestamp": 5, "headers": [["k", "é"], ["k", ""]], "body": "a\n\u2028\0"}],
    )
    put(
        source,
        "in/" + ODD_NAME,
        [{"timestamp": 6, "headers": [[b64(b"k"), b64(b"\xff")]], "body": "YQ=="}],
        BINARY,
    )
    for body in [b"\xfe" * (2**20 - 8), b"\x01" * (2**20 - 8)]:
        put(source, "in/large", [{"body": b64(body)}], BINARY)
    for _ in range(3):
        put(source, "in/long", [{"body": str(n)} for n in range(700)])
    put(source, "out", [{}])

    file = tmp_path / "streams.jsonl"
    said = commands.run("export", "--basin", source.name, "--prefix", "in/", file)[1]
    assert said.endswith("Exported 2,107 records from 6 streams\n")
    said = commands.run("import", "--basin", target.name, file)[1]
    assert said.endswith("Imported 2,107 records into 6 streams\n")
    assert target.streams() == source.streams()[:-1]
    for stream in target.streams():
        assert stored(target, stream) == stored(source, stream), stream
        assert target.config(stream).json() == source.config(stream).json(), stream

    line = {"stream": "in/" + ODD_NAME}
    assert commands.export("--basin", target.name, "--stream", line["stream"])[1:] == [
        line | {"seq_num": 0, "timestamp": 5, "headers": [["k", "é"], ["k", ""]], "body": "a\n\u2028\0"},
        line
        | {"seq_num": 1, "timestamp": 6, "format": "base64", "headers": [["aw==", "/w=="]], "body": "YQ=="},
    ]


def test_a_prefix_takes_every_page_of_streams_but_not_deleted_ones(server, name):
    basin = Basin(server, name)
    for stream in "abcde":
        basin.create(stream)

    def in_pairs(request, send):
        if request.url.path != "/v1/streams":
            return send(request)
        page = send(httpx.Request("GET", request.url.copy_set_param("limit", 2), headers=request.headers))
        basin.request("DELETE", stream_path("b"))
        return page

    with relay(server, in_pairs) as url:
        lines = Commands(TAILRACE_ENDPOINT=url).export("--basin", name, "--prefix", "")
    assert [line["stream"] for line in lines] == list("acde")
    assert "stream_not_found" in Commands.of(server).refusal("export", "--basin", name, "--stream", "absent")


def test_a_trim_hides_nothing_in_the_copy_and_a_fence_holds(commands, source, target):
    put(source, "s", [{"body": str(n)} for n in range(6)])
    put(source, "s", [{"headers": [["", b64(b"trim")]], "body": b64((4).to_bytes(8, "big"))}], BINARY)
    put(source, "s", [{"headers": [["", "fence"]], "body": "mine"}])
    lines = commands.export("--basin", source.name, "--stream", "s")
    assert [line["seq_num"] for line in lines[1:]] == [4, 5, 6, 7]
    assert "sequence numbers differ from the file's in 1 stream" in commands.load(
        lines, "--basin", target.name
    )
    assert bodies(target) == ["4", "5", "\0" * 8, "mine"]
    assert target.append("s", "x", fencing_token="other").json() == {"fencing_token_mismatch": "mine"}
    assert "had 4 of them already" in commands.load(lines, "--basin", target.name)


def test_an_import_that_was_killed_resumes_without_duplicates(commands, target):
    # Equal records, so that only their places tell them apart.
    config = {"stream": "s", "config": {"timestamping": {"mode": "arrival"}}}
    lines = [*numbered(3, "first"), config, *[{"stream": "s", "timestamp": 7, "body": "same"}] * 2500]
    with commands.start("import", "--basin", target.name, "-") as process:
        process.stdin.write(to_lines(lines[:1500]))
        process.stdin.flush()
        wait_until(lambda: "s" in target.streams() and target.tail("s") == 1000, "the first batch")
        # Without a terminal, progress is a line every five seconds.
        time.sleep(5)
        process.stdin.write(to_lines(lines[1500:2100]))
        process.stdin.flush()
        wait_until(
            lambda: process.stderr.readline() == b"Imported 2,003 records so far\n", "a line of progress"
        )
        process.kill()

    assert "2,503 records into 2 streams, which had 2,003" in commands.load(lines, "--basin", target.name)
    assert [record["timestamp"] for record in stored(target, "s")] == [7] * 2500
    assert target.config("s").json()["timestamping"]["mode"] == "arrival"
    assert bodies(target, "first") == ["r0", "r1", "r2"]


def test_an_append_whose_answer_is_lost_is_written_once(server, name):
    basin, fates = Basin(server, name), ["lost", "failed", "unsent"]

    def unreliable(request, send):
        fate = fates.pop() if fates and request.url.path.endswith("/records") and request.content else None
        response = None if fate == "unsent" else send(request)
        return {"lost": None, "failed": httpx.Response(502)}.get(fate, response)

    with relay(server, unreliable) as url:
        Commands(TAILRACE_ENDPOINT=url).load(numbered(1200), "--basin", name)
    assert not fates and bodies(basin) == [f"r{n}" for n in range(1200)]


def test_a_stored_line_without_a_timestamp_does_not_count_as_written_now(commands, target):
    first = {"stream": "s", "body": "untimed"}
    commands.load([first], "--basin", target.name)
    timestamp = stored(target, "s")[0]["timestamp"]
    commands.load([first, {"stream": "s", "timestamp": timestamp, "body": "timed"}], "--basin", target.name)
    assert [record["timestamp"] for record in stored(target, "s")] == [timestamp] * 2


def test_a_later_export_adds_only_what_is_new(commands, source, target):
    exports = []
    for body in "abc":
        put(source, "s", [{"body": body}])
        exports.append(commands.export("--basin", source.name, "--stream", "s"))
    commands.load(exports[0], "--basin", target.name)
    commands.load(exports[1] + exports[2] + exports[0], "--basin", target.name)
    assert stored(target, "s") == stored(source, "s")


@pytest.mark.parametrize("change", [{"body": "x"}, {"timestamp": 1000}, {"headers": [["a", "b"]]}])
def test_a_stream_that_holds_other_records_is_left_alone(commands, target, change):
    commands.load(numbered(2), "--basin", target.name)
    lines = numbered(3)
    lines[1] |= change
    said = commands.refusal("import", "--basin", target.name, "-", input=lines)
    assert said.startswith('error: line 2: the stream "s" has another record at 1;')
    assert bodies(target) == ["r0", "r1"]


def test_records_that_are_gone_are_not_taken_as_imported(commands, target):
    commands.load(numbered(2), "--basin", target.name)
    put(target, "s", [{"headers": [["", b64(b"trim")]], "body": b64((2).to_bytes(8, "big"))}], BINARY)
    said = commands.refusal("import", "--basin", target.name, "-", input=numbered(2))
    assert "line 1: " in said and "is trimmed or has expired" in said


def test_streams_can_be_renamed_and_mixed(commands, target):
    mixed = [line for pair in zip(numbered(2, "a"), numbered(2, "b"), strict=True) for line in pair]
    commands.load(mixed, "--basin", target.name, "--prefix", "old/")
    commands.load(
        [{"body": "unnamed"}, {"stream": "a", "body": "named"}], "--basin", target.name, "--stream", "new"
    )
    assert {stream: bodies(target, stream) for stream in target.streams()} == {
        "new": ["unnamed", "named"],
        "old/a": ["r0", "r1"],
        "old/b": ["r0", "r1"],
    }
    said = commands.refusal("import", "--basin", target.name, "--stream", "one", "-", input=mixed)
    assert "line 2: --stream is for a file of one stream" in said


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"stream": "s", "Body": "x"}, "unknown field `Body`"),
        ({"stream": "s", "body": {"a": 1}}, "expected a string"),
        ({"stream": "s", "timestamp": "2026-01-01"}, "expected u64"),
        ({"stream": "s", "format": "base64", "body": "no!"}, "invalid base64"),
        ({"stream": "s", "config": {}, "body": "x"}, "not both"),
        ({"stream": "s", "config": None}, "neither a `config` nor"),
        ({"body": "x"}, "give --stream"),
        ({"stream": "s", "timestamp": 5}, "below the one before it, 1036"),
        ({"stream": "s", "timestamp": 10**15}, "in the future"),
        ({"stream": "s", "headers": [["", "a"], ["b", "c"]]}, "invalid: "),
        ({"stream": "s", "body": "x" * 2**20}, "1 MiB"),
        ({"stream": "..", "body": "x"}, "bad_json"),
        ({"stream": "t", "config": {"retention_policy": {"age": 0}}}, "age must be greater than 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_the_import_goes_on_once_it_is_mended(commands, target, line, cause):
    lines = numbered(50)
    bad = [*lines[:37], line, {"stream": "s", "body": "after"}]
    said = commands.refusal("import", "--basin", target.name, "-", input=bad)
    assert said.startswith("error: line 38: ") and cause in said, said
    assert target.tail("s") == 37
    commands.load(lines, "--basin", target.name)
    assert bodies(target) == [line["body"] for line in lines]


def test_timestamps_are_never_replaced_in_silence(secured_server, commands, target):
    target.create("s", timestamping={"mode": "arrival"})
    importing = ["import", "--basin", target.name, "-"]
    assert "line 1: the stream would replace the timestamp" in commands.refusal(*importing, input=numbered(1))
    assert target.tail("s") == 0
    # This token cannot see the config, so only the ack tells.
    scope = {"basins": {"exact": target.name}, "streams": {"prefix": ""}, "ops": ["read", "append"]}
    blind = commands.but(S2_ACCESS_TOKEN=issue(secured_server, scope))
    assert "changed their timestamps" in blind.refusal(*importing, input=numbered(1))
    assert "may not create-stream" in blind.refusal(*importing, input=numbered(1, "absent"))


def test_a_token_that_may_only_read_exports_the_records(secured_server, commands, source):
    put(source, "s", [{"body": "a"}])
    scope = {"basins": {"exact": source.name}, "streams": {"exact": "s"}, "ops": ["read"]}
    reader = Commands(S2_BASIN_ENDPOINT=secured_server.url, S2_ACCESS_TOKEN=issue(secured_server, scope))
    out, said = reader.run("export", "--basin", source.name, "--stream", "s")
    assert out.startswith('{"stream":"s","config":{}}\n') and out.endswith('"body":"a"}\n')
    assert "lacks the config of 1 stream" in said


def test_the_root_token_is_sent_only_to_this_machine(secured_server, commands, source):
    # The resolver takes this for 127.0.0.1, but to the command it is a name like any other.
    elsewhere = commands.but(TAILRACE_ENDPOINT=f"http://127.1:{secured_server.port}")
    assert "set S2_ACCESS_TOKEN" in elsewhere.refusal("export", "--basin", source.name, "--prefix", "")
    assert (
        elsewhere.but(S2_ACCESS_TOKEN=secured_server.token).export("--basin", source.name, "--prefix", "")
        == []
    )


def test_an_endpoint_may_have_the_basin_in_it(server):
    asked = []

    def empty(request, _):
        asked.append((request.url.path, request.headers.get("s2-basin")))
        return httpx.Response(200, json={"streams": [], "has_more": False})

    with relay(server, empty) as url:
        assert (
            Commands(S2_BASIN_ENDPOINT=url + "/{basin}").export("--basin", "my-basin", "--prefix", "") == []
        )
    assert asked == [("/my-basin/v1/streams", None)]


def test_an_encrypted_stream_moves_with_its_key(secured_server, commands, name):
    basin, key = Basin(secured_server, name, stream_cipher="aegis-256"), b64(uuid.uuid4().bytes * 2)
    commands.but(S2_ENCRYPTION_KEY=key).load(numbered(1), "--basin", name)
    assert stored(basin, "s", {"s2-encryption-key": key})[0]["body"] == b64(b"r0")
    assert commands.but(S2_ENCRYPTION_KEY=key).export("--basin", name, "--stream", "s")[1]["body"] == "r0"
    assert "set S2_ENCRYPTION_KEY" in commands.refusal("export", "--basin", name, "--stream", "s")


def test_memory_holds_a_batch_and_not_the_file(launch, name):
    server, line, count = launch(), to_lines([{"stream": "s", "body": "x" * 100_000}]), 400
    commands, basin = Commands.of(server), Basin(server, name)

    def peak_bytes(process):
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])

    # Each is measured after a tenth of the records, and again just before the last.
    with commands.start("import", "--basin", name, "-") as process:
        peaks = [process.stdin.write(line * lines) and peak_bytes(process) for lines in [40, count - 40]]
        process.communicate()
    assert basin.tail("s") == count and peaks[1] - peaks[0] < len(line) * count / 2
    with commands.start("export", "--basin", name, "--stream", "s") as process:
        peaks = [process.stdout.read(len(line) * lines) and peak_bytes(process) for lines in [40, count - 50]]
        process.communicate()
    assert process.returncode == 0 and peaks[1] - peaks[0] < len(line) * count / 2
