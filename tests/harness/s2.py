"""The S2 API of a running server: over plain HTTP, and through the official Python SDK."""

import json
import uuid
from datetime import timedelta
from urllib.parse import quote

import s2_sdk

from .processes import clean_environment


def sdk(server, token=None, **options):
    """A client that waits long enough for a busy machine. Retries are off, so that they hide no fault."""
    patience = timedelta(seconds=60)
    return s2_sdk.S2(
        token or server.token,
        endpoints=s2_sdk.Endpoints(account=server.url, basin=server.url),
        timeout=s2_sdk.Timeout(request=patience, connection=patience),
        retry=s2_sdk.Retry(max_attempts=1),
        **options,
    )


def client_environment(server):
    """The variables that point any official client at the server."""
    endpoints = dict.fromkeys(["S2_ACCOUNT_ENDPOINT", "S2_BASIN_ENDPOINT"], server.url)
    return clean_environment() | endpoints | {"S2_ACCESS_TOKEN": server.token}


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def issue(server, scope, **members):
    """Issues an access token as root, and returns its secret."""
    body = {"id": uuid.uuid4().hex, "scope": scope} | members
    return server.http.post("/v1/access-tokens", json=body).raise_for_status().json()["access_token"]


def stream_path(stream, rest=""):
    return f"/v1/streams/{quote(stream, safe='')}{rest}"


def refusal(response):
    """The status and the S2 error code."""
    return response.status_code, response.json().get("code")


def sse_events(response):
    """Yields each event of a streamed response as a dict of its fields."""
    event = {}
    for line in response.iter_lines():
        if line:
            field, _, value = line.partition(":")
            event[field] = value.removeprefix(" ")
        elif event:
            yield event
            event = {}


class Basin:
    """Creates a basin. The methods that return a response leave its status to the caller."""

    def __init__(self, server, name, **config):
        self.http, self.name = server.http, name
        self.http.post("/v1/basins", json={"basin": name, "config": config}).raise_for_status()

    def request(self, method, path, headers=None, **options):
        return self.http.request(method, path, headers={"s2-basin": self.name} | (headers or {}), **options)

    def create(self, stream, **config):
        self.request("POST", "/v1/streams", json={"stream": stream, "config": config}).raise_for_status()

    def append(self, stream, *bodies, config=None, headers=None, **members):
        """`config` goes in the header `s2-stream-config`."""
        headers = (headers or {}) | ({} if config is None else {"s2-stream-config": json.dumps(config)})
        batch = {"records": [{"body": body} for body in bodies]} | members
        return self.request("POST", stream_path(stream, "/records"), headers, json=batch)

    def read(self, stream, headers=None, **query):
        return self.request("GET", stream_path(stream, "/records"), headers, params=query)

    def follow(self, stream, headers=None, **query):
        """A context manager that gives the response of an SSE read."""
        headers = {"s2-basin": self.name, "accept": "text/event-stream"} | (headers or {})
        return self.http.stream("GET", stream_path(stream, "/records"), headers=headers, params=query)

    def bodies(self, stream):
        records = self.read(stream, seq_num=0).raise_for_status().json()["records"]
        return [record.get("body", "") for record in records]

    def config(self, stream):
        return self.request("GET", stream_path(stream))

    def tail(self, stream):
        response = self.request("GET", stream_path(stream, "/records/tail"))
        return response.raise_for_status().json()["tail"]["seq_num"]

    def streams(self):
        listing = self.request("GET", "/v1/streams").raise_for_status().json()
        return [stream["name"] for stream in listing["streams"]]
