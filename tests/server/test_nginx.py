"""deploy/nginx.conf, run by nginx in front of a server: at the root of its name, and under a sub-path."""

import contextlib
import json
import os
import socket
import ssl
import subprocess
from types import SimpleNamespace

import boto3
import botocore.config
import h2.connection
import h2.events
import httpx
import pytest
import s2_sdk as s2
from harness.browser import chromium_page
from harness.commands import Commands
from harness.fixtures import launcher
from harness.nginx import Nginx, holds_back_heads
from harness.processes import wait_until
from harness.s2 import Basin, bearer, issue, sdk, sse_events, stream_path
from harness.tables import create_table
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host

BASE_PATH = "/apps/tailrace"
# nginx would change this, if it decoded a path and encoded it again.
STREAM = "a/b c//%2F+é?"
RECORDS = stream_path(STREAM, "/records")


@pytest.fixture(scope="module")
def behind(request, platform):
    with launcher(request) as launch:
        yield launch(platform, root_token="a-root-token", base_path=BASE_PATH)


@contextlib.contextmanager
def front(folder, server, base_path):
    with Nginx.as_deployed(folder, server, base_path) as nginx:
        url, headers = nginx.url + base_path, bearer(server.token)
        options = {"verify": nginx.tls, "http2": True, "trust_env": False, "timeout": 60}
        with httpx.Client(base_url=url, headers=headers, **options) as http:
            yield SimpleNamespace(nginx=nginx, url=url, base_path=base_path, token=server.token, http=http)


@pytest.fixture(params=["", BASE_PATH], ids=["root", "sub-path"])
def site(request, behind, tmp_path):
    """Stands in for a server, but leads through nginx."""
    with front(tmp_path, behind, request.param) as site:
        yield site


@pytest.fixture
def basin(site, name):
    basin = Basin(site, name)
    basin.create(STREAM)
    return basin


class Session:
    """One S2S session on HTTP/2. The Python SDK cannot be given a sub-path."""

    def __init__(self, site, basin, method, query=""):
        tls = ssl.create_default_context(cafile=site.nginx.cert)
        tls.set_alpn_protocols(["h2"])
        plain = socket.create_connection(("127.0.0.1", site.nginx.port), timeout=60)
        self.socket = tls.wrap_socket(plain, server_hostname="127.0.0.1")
        self.h2, self.received, self.status, self.has_ended = h2.connection.H2Connection(), b"", None, False
        self.h2.initiate_connection()
        head = {":method": method, ":scheme": "https", ":authority": f"127.0.0.1:{site.nginx.port}"}
        head |= {
            ":path": site.base_path + RECORDS + query,
            "s2-basin": basin.name,
            "content-type": "s2s/proto",
        }
        self.h2.send_headers(1, list((head | bearer(site.token)).items()), end_stream=method == "GET")
        # The Rust SDK sends nothing before it has the response's head.
        if method == "GET" or not holds_back_heads():
            self.until(lambda: self.status)

    def until(self, condition):
        self.socket.sendall(self.h2.data_to_send())
        while not condition():
            data = self.socket.recv(65536)
            assert data, "nginx hung up"
            for event in self.h2.receive_data(data):
                assert not isinstance(event, h2.events.StreamReset) or self.has_ended, event
                self.has_ended |= isinstance(event, h2.events.StreamEnded)
                if isinstance(event, h2.events.ResponseReceived):
                    self.status = dict(event.headers)[b":status"]
                elif isinstance(event, h2.events.DataReceived):
                    self.received += event.data
                    self.h2.acknowledge_received_data(event.flow_controlled_length, 1)
            self.socket.sendall(self.h2.data_to_send())

    def append(self, body):
        message = b"\0" + field(1, field(3, body))
        frame = len(message).to_bytes(3, "big") + message
        while frame:
            self.until(lambda: self.h2.local_flow_control_window(1))
            size = min(self.h2.local_flow_control_window(1), self.h2.max_outbound_frame_size)
            self.h2.send_data(1, frame[:size])
            frame = frame[size:]

    def frame(self):
        def end():
            return 3 + int.from_bytes(self.received[:3], "big")

        self.until(lambda: len(self.received) >= end())
        frame, self.received = self.received[3 : end()], self.received[end() :]
        assert (self.status, frame[0]) == (b"200", 0), frame
        return frame[1:]


def field(number, data):
    """A protobuf field of bytes, with its length in three bytes."""
    size = len(data)
    return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + data


def test_both_kinds_of_session_flow_while_they_are_open(site, basin):
    reader, writer = Session(site, basin, "GET", "?seq_num=0"), Session(site, basin, "POST")
    with reader.socket, writer.socket:
        for body in [b"first", b"second"]:
            writer.append(body)
            writer.frame()
            while body not in reader.frame():
                pass
        reader.socket.close()
        # Far more than nginx takes of a body by default, and sent without waiting for acks.
        for _ in range(20):
            writer.append(os.urandom(1_000_000))
        assert all(writer.frame() for _ in range(20))
        writer.h2.end_stream(1)
        writer.until(lambda: writer.has_ended)
    assert basin.tail(STREAM) == 22


@pytest.mark.anyio
async def test_the_s2_sdk_works_unchanged(behind, name, tmp_path, monkeypatch):
    with front(tmp_path, behind, "") as site:
        monkeypatch.setenv("SSL_CERT_FILE", str(site.nginx.cert))
        async with sdk(site) as client:
            await client.create_basin(name)
            await client.basin(name).create_stream(STREAM)
            stream = client.basin(name).stream(STREAM)
            async with stream.read_session(start=s2.SeqNum(0)) as reader, stream.append_session() as writer:
                for body in [b"small", os.urandom(1_000_000), b"last"]:
                    await (await writer.submit(s2.AppendInput([s2.Record(body)])))
                    assert [record.body for record in (await anext(reader)).records] == [body]


@pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])
def test_a_follower_gets_each_record_as_it_comes(site, basin, http2):
    headers = bearer(site.token) | {"s2-basin": basin.name, "accept": "text/event-stream"}
    with httpx.Client(verify=site.nginx.tls, http2=http2, trust_env=False, timeout=60) as client:
        with client.stream("GET", site.url + RECORDS, headers=headers) as response:
            events = sse_events(response)
            assert next(events)["event"] == "ping"
            for body in ["one", "two"]:
                basin.append(STREAM, body).raise_for_status()
                batch = next(event for event in events if event["event"] == "batch")
                assert json.loads(batch["data"])["records"][0]["body"] == body


def test_signed_calls_and_the_commands_get_through(site, basin, name):
    tables = boto3.client(
        "dynamodb",
        endpoint_url=site.url,
        verify=str(site.nginx.cert),
        region_name="us-east-1",
        aws_access_key_id="tailrace",
        aws_secret_access_key=site.token,
        config=botocore.config.Config(proxies={}, retries={"total_max_attempts": 1}),
    )
    create_table(tables, name, {"id": "S"})
    commands = Commands.of(site).but(SSL_CERT_FILE=site.nginx.cert)
    items = [{"Item": {"id": {"S": "a"}}}]
    commands.load(items, "--table", name)
    assert commands.export("--table", name) == items
    commands.load([{"stream": STREAM, "body": "a"}], "--basin", name)
    assert basin.bodies(STREAM) == ["a"]
    assert commands.run("health")[0] == "OK\n"
    assert "UnknownIssuer" in commands.but(SSL_CERT_FILE=None).refusal("health")


def test_the_console_shows_streams_and_tables(behind, site, basin, name):
    tables = behind.aws("dynamodb")
    create_table(tables, name, {"id": "S"})
    tables.put_item(TableName=name, Item={"id": {"S": "an-item"}})
    with chromium_page() as page:
        responses = []
        page.on("response", lambda response: responses.append(response))
        for entrance in ["", "/", "/console/"]:
            page.goto(site.url + entrance)
            expect(page.get_by_label("Token")).to_be_visible()
        page.get_by_label("Token").fill(site.token)
        page.keyboard.press("Enter")
        page.get_by_role("link", name=name).first.click()
        page.get_by_role("link", name=STREAM).first.click()
        basin.append(STREAM, "live").raise_for_status()
        expect(page.locator(".rows summary")).to_contain_text("live")

        page.get_by_role("button", name="Commands", exact=True).click()
        curl = page.get_by_label("Read with curl").locator("pre").text_content()
        variables = {
            "PATH": os.environ["PATH"],
            "TAILRACE_TOKEN": site.token,
            "CURL_CA_BUNDLE": site.nginx.cert,
        }
        output = subprocess.check_output(curl, shell=True, env=variables, timeout=60)
        assert json.loads(output)["records"][0]["body"] == "live"

        page.goto(f"{site.url}/console#tables")
        page.get_by_role("link", name=name).first.click()
        expect(page.locator("main")).to_contain_text("an-item")
        assert [
            each.url for each in responses if each.status == 404 or not each.url.startswith(site.url)
        ] == []


def test_a_token_in_a_query_reaches_no_log(start_server, name, tmp_path):
    server = start_server(root_token="a-root-token", base_path=BASE_PATH)
    Basin(server, name, create_stream_on_append=True).append("s", "a").raise_for_status()
    token = issue(server, {"basins": {"exact": name}, "streams": {"exact": "s"}, "ops": ["read"]})
    query = f"?access_token={token}&basin={name}&seq_num=0"
    with Nginx.as_deployed(tmp_path, server, BASE_PATH) as nginx:
        url = f"{nginx.url}{BASE_PATH}/v1/streams/s/records{query}"
        with httpx.Client(verify=nginx.tls, trust_env=False, timeout=60, headers={"referer": url}) as client:
            assert client.get(url).status_code == 200
            assert client.get(url + "&x=" + "x" * 9000).status_code == 414
            assert client.get(url.replace("https:", "http:")).status_code == 400
            assert client.get(f"{nginx.url}/elsewhere{query}").status_code in (403, 404)
            with client.stream("GET", url, headers={"accept": "text/event-stream"}) as follower:
                events = sse_events(follower)
                assert next(events)["event"] == "batch"
                server.kill()
                with pytest.raises(httpx.RemoteProtocolError):
                    list(events)
            assert client.get(url).status_code == 502
        wait_until(lambda: f'"GET {BASE_PATH}/v1/streams/s/records" 502' in nginx.logs(), "the last entry")
    assert token not in nginx.logs() + server.log.read_text()
