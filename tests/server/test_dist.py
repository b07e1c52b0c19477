"""The archives serve from an empty folder. Their binary is the one under test, which TAILRACE may name."""

import contextlib
import subprocess
from urllib.parse import urlsplit

import pytest
from harness.processes import ROOT, TAILRACE, clean_environment
from harness.server import Server


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [ROOT / "deploy/dist", folder], env=clean_environment() | {"TAILRACE": TAILRACE}, check=True
    )
    spin, binary = sorted(folder.iterdir(), key=lambda archive: not archive.name.endswith("-spin.tar.gz"))
    return {"spin": spin, "tailrace": binary}


class Unpacked(Server):
    """Runs `file`, a binary or a manifest, in place of the checkout's."""

    def __init__(self, host, file, *args, **settings):
        super().__init__(host, *args, **settings)
        self.file = file

    def command(self):
        command, prefix, settings = super().command()
        command[0 if self.host == "tailrace" else command.index("-f") + 1] = self.file
        return command, prefix, settings


@pytest.mark.parametrize(
    ("host", "file", "on_postgres"),
    [
        ("tailrace", "tailrace", False),
        ("spin", "spin.toml", False),
        ("spin", "spin-postgres.toml", True),
        ("spin", "deploy/fermyon-cloud.toml", False),
        ("spin", "deploy/akamai-functions.toml", True),
    ],
)
def test_an_unpacked_archive_appends_and_reads(request, archives, tmp_path, host, file, on_postgres):
    subprocess.run(["tar", "-xzf", archives[host]], cwd=tmp_path, check=True)
    [folder] = tmp_path.iterdir()
    settings = {"root_token": "a-root-token"}
    if on_postgres:
        settings["database"] = request.getfixturevalue("postgres").new_database()
        settings["database_host"] = urlsplit(settings["database"]).netloc.partition("@")[2]
    server = Unpacked(host, folder / file, folder, **settings)
    with contextlib.closing(server.http), contextlib.ExitStack() as stack:
        stack.callback(server.kill)
        http = server.start().http
        basin = {"basin": "my-basin", "config": {"create_stream_on_append": True}}
        http.post("/v1/basins", json=basin).raise_for_status()
        headers = {"s2-basin": "my-basin", "s2-stream-config": '{"retention_policy":{"age":3600}}'}
        ack = http.post("/v1/streams/events/records", headers=headers, json={"records": [{"body": "hello"}]})
        written_at = ack.raise_for_status().json()["start"]["timestamp"] / 1000

        streams = server.aws("dynamodbstreams")
        arn = streams.list_streams(TableName="s2.my-basin.events")["Streams"][0]["StreamArn"]
        shard = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"][0]["ShardId"]
        iterator = streams.get_shard_iterator(
            StreamArn=arn, ShardId=shard, ShardIteratorType="AT_TIMESTAMP", Timestamp=written_at - 1
        )["ShardIterator"]
        [record] = streams.get_records(ShardIterator=iterator)["Records"]
        assert record["dynamodb"]["NewImage"]["body"] == {"S": "hello"}
