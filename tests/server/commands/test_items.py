"""`tailrace export` and `import` on tables, and what both kinds of import do with a file."""

import gzip
import json

import httpx
import pytest
from harness.commands import Commands, from_lines, to_lines
from harness.processes import run_on_a_terminal
from harness.relay import relay
from harness.tables import create_table, read_records

pytestmark = pytest.mark.once_per_host

EVERY_TYPE = {
    "id": {"S": 'é "\n\u2028😀'},
    "number": {"N": "12345678901234567890123456789012345678"},
    "bytes": {"B": "AP8="},
    "sets": {"L": [{"SS": ["a"]}, {"NS": ["0.5"]}, {"BS": ["/w=="]}]},
    "Item": {"M": {"none": {"NULL": True}, "yes": {"BOOL": True}, "empty": {"S": ""}}},
}


def item(key, **more):
    return {"Item": {"id": {"S": str(key)}} | {name: {"S": value} for name, value in more.items()}}


def by_key(lines):
    return sorted(lines, key=lambda line: line["Item"]["id"]["S"])


@pytest.fixture
def commands(secured_server):
    return Commands.of(secured_server)


@pytest.fixture
def table(secured_server, name):
    create_table(secured_server.aws("dynamodb"), name, {"id": "S"})
    return name


def test_items_go_in_and_come_out_unchanged(secured_server, commands, table, tmp_path):
    # These are more than one batch by count and by size, and more than one page.
    lines = [
        {"Item": EVERY_TYPE},
        *map(item, range(60)),
        *(item(f"big{n}", text="x" * 390_000) for n in range(4)),
    ]
    assert commands.load(lines, "--table", table) == f"Imported 65 items into {table}\n"
    stored = secured_server.aws("dynamodb").get_item(TableName=table, Key={"id": EVERY_TYPE["id"]})["Item"]
    assert (stored["bytes"], stored["number"]) == ({"B": b"\x00\xff"}, EVERY_TYPE["number"])

    file = tmp_path / "items.jsonl"
    assert commands.run("export", "--table", table, file) == ("", f"Exported 65 items from {table}\n")
    assert by_key(from_lines(file.read_text())) == by_key(lines)
    assert "warning: the input is empty" in commands.load([], "--table", table)
    assert "already exists" in commands.refusal("export", "--table", table, file)
    assert "ResourceNotFoundException" in commands.refusal("export", "--table", "absent", tmp_path / "other")
    assert list(tmp_path.iterdir()) == [file]

    # The reader of a pipe may leave early.
    with commands.start("export", "--table", table) as export:
        export.stdout.close()
        assert (export.stderr.read(), export.wait()) == (b"", 0)


def test_importing_again_changes_nothing_and_a_later_line_wins(secured_server, commands, name):
    arn = create_table(secured_server.aws("dynamodb"), name, {"id": "S"})
    for _ in range(2):
        commands.load(map(item, range(30)), "--table", name)
    assert len(read_records(secured_server, arn)) == 30
    commands.load([item(0, v="1"), item(1), item(0, v="2"), item(0, v="3")], "--table", name)
    assert item(0, v="3") in commands.export("--table", name)


def test_an_item_may_stand_alone_even_if_its_key_is_named_item(secured_server, commands, name):
    create_table(secured_server.aws("dynamodb"), name, {"Item": "S"})
    items = [{"Item": {"S": "a"}}, {"Item": {"S": "b"}, "S": {"N": "1"}}, {"Item": {"S": "c"}}]
    commands.load([items[0], items[1], {"Item": items[2]}], "--table", name)
    exported = [line["Item"] for line in commands.export("--table", name)]
    assert sorted(exported, key=lambda each: each["Item"]["S"]) == items


CLEAN = '{"Item":{"id":{"S":"é"}}}\n{"Item":{"id":{"S":"b"}}}\n'
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "joined": b"".join(line.encode("utf-8-sig") for line in CLEAN.splitlines(keepends=True)),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "blank-lines": f"\n{CLEAN}  \n\n".encode(),
    "no-last-line-end": CLEAN.strip().encode(),
    "gzip": b"".join(gzip.compress(line.encode()) for line in CLEAN.splitlines(keepends=True)),
}
UNREADABLE = {
    "line 1: the file is in UTF-16": CLEAN.encode("utf-16"),
    "line 1: byte 21 is not UTF-8": CLEAN.encode("cp1252"),
    "line 1: lines end in CR alone": CLEAN.replace("\n", "\r").encode(),
    "line 1: this is a JSON array": json.dumps([item(1)]).encode(),
    "line 1: the object does not end on this line": json.dumps(item(1), indent=2).encode(),
    "line 1: JSON Lines has no comments": f"# seed\n{CLEAN}".encode(),
    "line 1: this is not a JSON object": b"id,name\n1,a\n",
    "line 1: it is longer than 16 MiB": b"{" + b" " * 2**24,
    "line 3: incomplete deflate stream": gzip.compress(CLEAN.encode() + to_lines([item(bytes(range(128)))]))[
        :-30
    ],
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_is_read_as_people_save_it(commands, table, tmp_path, form):
    (tmp_path / "file").write_bytes(SAVED[form])
    commands.run("import", "--table", table, tmp_path / "file")
    assert by_key(commands.export("--table", table)) == [item("b"), item("é")]


@pytest.mark.parametrize("message", UNREADABLE)
def test_a_file_of_another_kind_is_named_as_that(commands, table, tmp_path, message):
    (tmp_path / "file").write_bytes(UNREADABLE[message])
    assert message in commands.refusal("import", "--table", table, tmp_path / "file")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"Item":{"id":{"S":"a"},}}', 'column 25: "}}"'),
        ('{"id":"a"}', 'the attribute "id" is not in DynamoDB\'s JSON'),
        ('{"Item":{"id":{"S":"a"},"n":5}}', 'the attribute "n" is not in DynamoDB\'s JSON'),
        ('{"Item":{"other":{"S":"a"}}}', "ValidationException"),
        ('{"Item":{"id":{"S":"a"},"n":{"N":"five"}}}', "ValidationException"),
        ('{"Item":{"id":{"S":"a"},"n":{"N":5}}}', "SerializationException"),
    ],
)
def test_a_bad_line_is_named_and_just_those_before_it_are_written(commands, table, line, cause):
    before = [item(n) for n in range(36)]
    text = to_lines(before) + f"\n{line}\n".encode() + to_lines([item("after")])
    said = commands.refusal("import", "--table", table, "-", input=text)
    assert said.startswith("error: line 38: ") and cause in said, said
    assert by_key(commands.export("--table", table)) == by_key(before)


def test_a_narrow_key_moves_what_it_may(secured_server, commands, table, tmp_path):
    def holder(access):
        grant = {"id": f"{table}-{access}", "tables": {"exact": table}, "access": access}
        key = secured_server.http.post("/_tailrace/keys", json=grant).raise_for_status().json()
        return commands.but(
            AWS_ACCESS_KEY_ID=key["access_key_id"], AWS_SECRET_ACCESS_KEY=key["secret_access_key"]
        )

    reader, writer = holder("read"), holder("write")
    writer.load([item(1)], "--table", table)
    assert reader.but(AWS_SESSION_TOKEN="signed-too").export("--table", table) == [item(1)]
    assert "AccessDeniedException" in reader.refusal("import", "--table", table, "-", input=[item(2)])

    (tmp_path / "token").write_text(f"\ufeff{secured_server.token}\r\n")
    anonymous = commands.but(
        TAILRACE_ROOT_TOKEN=None, TAILRACE_ENDPOINT=None, AWS_ENDPOINT_URL=secured_server.url
    )
    assert anonymous.but(TAILRACE_ROOT_TOKEN_FILE=tmp_path / "token").export("--table", table) == [item(1)]
    assert "set TAILRACE_ROOT_TOKEN" in anonymous.refusal("export", "--table", table)
    assert "signed for eu-west-2" in commands.but(AWS_REGION="eu-west-2").refusal("export", "--table", table)


def test_throttled_and_unprocessed_items_are_sent_again(server, name):
    create_table(server.aws("dynamodb"), name, {"id": "S"})
    throttles = [{"__type": "com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}]

    def one_at_a_time(request, _):
        if throttles:
            return httpx.Response(400, json=throttles.pop())
        first, *rest = json.loads(request.content)["RequestItems"][name]
        server.aws("dynamodb").put_item(TableName=name, Item=first["PutRequest"]["Item"])
        return httpx.Response(200, json={"UnprocessedItems": {name: rest} if rest else {}})

    lines = [item(n) for n in range(3)]
    with relay(server, one_at_a_time) as url:
        assert "trying again" in Commands(TAILRACE_ENDPOINT=url).load(lines, "--table", name)
    assert by_key(Commands.of(server).export("--table", name)) == lines


def test_a_terminal_shows_progress(server, name, tmp_path):
    create_table(server.aws("dynamodb"), name, {"id": "S"})
    (tmp_path / "in").write_bytes(to_lines(map(item, range(30))))
    where = ["--endpoint", server.url, "--table", name]
    assert b"100%" in run_on_a_terminal("import", *where, tmp_path / "in")
    assert b"Exported 30 items in " in run_on_a_terminal("export", *where, tmp_path / "out")


@pytest.mark.parametrize("url", ["{}", "ftp://{}", "http://me:hunter2@{}", "http://{}?a", "http://{}00000"])
def test_an_endpoint_that_is_no_url_is_refused_and_not_shown(server, url):
    said = Commands(TAILRACE_ENDPOINT=url.format(f"127.0.0.1:{server.port}")).refusal(
        "export", "--table", "any"
    )
    assert "the endpoint must be a URL" in said and "hunter2" not in said
