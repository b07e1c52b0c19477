"""Makes random S2 requests, most of them valid, whose answers do not depend on when they are sent.

So timestamps are far in the past or the future, ages are long, and no read waits.
"""

import base64
import gzip
import json
import random
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from s2_sdk._generated.s2.v1 import s2_pb2

U64_MAX = 2**64 - 1
STREAMS = ["a", "a/b", "é +%2F"]
KEYS = [base64.b64encode(bytes([n]) * 32).decode() for n in range(2)]
# Stands for a member or a header that is left out.
ABSENT: Any = object()


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


def present(members: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not ABSENT}


class Requests:
    """An episode: requests about one basin and a few streams in it."""

    def __init__(self, seed: str, basin: str) -> None:
        self.random, self.basin = random.Random(seed), basin
        # A request has at most one fault, since the order in which two are found is no part of the API.
        self.may_break = False

    def first(self) -> Request:
        config = {"create_stream_on_append": True, "create_stream_on_read": self.random.random() < 0.5}
        config |= present({"stream_cipher": self.pick([ABSENT] * 6 + ["aegis-256", "aes-256-gcm"])})
        return self.with_json("POST", "/v1/basins", {}, {"basin": self.basin, "config": config})

    def next(self) -> Request:
        self.may_break = True
        calls = [self.append, self.read, self.check_tail, self.stream_call, self.basin_call, self.listing]
        return self.random.choices(calls, [35, 30, 4, 18, 8, 5])[0]()

    def pick(self, valid: list[Any], invalid: list[Any] | None = None) -> Any:
        if invalid and self.may_break and self.random.random() < 0.03:
            self.may_break = False
            return self.random.choice(invalid)
        return self.random.choice(valid)

    def sometimes(self, valid: list[Any], invalid: list[Any] | None = None) -> Any:
        return self.pick(valid + [ABSENT] * 3 * len(valid), invalid)

    def basin_name(self) -> str:
        return self.pick([self.basin], ["no-such-basin", "short", "Upper-case", "hyphen-last-", "b" * 49])

    def stream_name(self) -> str:
        return self.pick(STREAMS, ["s" * 513, "nul\0"])

    def stream_path(self, rest: str = "") -> str:
        return f"/v1/streams/{quote(self.stream_name(), safe='')}{rest}"

    def basin_header(self) -> dict[str, str]:
        return present(
            {"s2-basin": self.pick([self.basin_name()], [ABSENT]) if self.may_break else self.basin}
        )

    def with_json(self, method: str, path: str, headers: dict[str, str], value: Any) -> Request:
        body = json.dumps(value).encode()
        body = self.pick([body], [body[:-1], body + b"x", b"", b"7", b"null"])
        types = ["application/json"] * 4 + ["application/json; charset=utf-8", "application/x+json"]
        headers = headers | present({"content-type": self.pick(types, [ABSENT, "text/plain"])})
        if self.random.random() < 0.1:
            body, headers["content-encoding"] = gzip.compress(body, mtime=0), "gzip"
        return Request(method, path, headers, body)

    def stream_config(self) -> dict[str, Any]:
        modes = [None, "client-prefer", "client-prefer", "client-require", "arrival"]
        timestamping = {
            "mode": self.pick([ABSENT, *modes], ["never", 1]),
            "uncapped": self.pick([ABSENT, None, True, False], ["yes"]),
        }
        retentions = [None, {"age": 3600}, {"age": 604800}, {"infinite": {}}]
        bad_retentions = [{"age": 0}, {"age": 0}, {"age": -1}, {}, {"age": 1, "infinite": {}}, "infinite"]
        min_age = {"min_age_secs": self.pick([ABSENT, 0, 3600], [None, -1, "1"])}
        members = {
            "storage_class": self.pick([ABSENT, ABSENT, None, "standard", "express"], [1]),
            "retention_policy": self.pick([ABSENT, ABSENT, *retentions], bad_retentions),
            "timestamping": self.pick([ABSENT, None, present(timestamping), present(timestamping)]),
            "delete_on_empty": self.pick([ABSENT, None, present(min_age), present(min_age)]),
            "unknown": self.sometimes([1]),
        }
        return present(members)

    def basin_config(self) -> dict[str, Any]:
        members = {
            "default_stream_config": self.pick([ABSENT, None, self.stream_config(), {}]),
            "stream_cipher": self.sometimes([None, "aegis-256", "aes-256-gcm"], ["rot13"]),
            "create_stream_on_append": self.pick([ABSENT, False, True, True, True], [None, 1]),
            "create_stream_on_read": self.pick([ABSENT, False, True], [None]),
        }
        return present(members)

    def request_token(self) -> dict[str, str]:
        return present({"s2-request-token": self.pick([ABSENT, "one", "one", "t" * 36], ["t" * 37])})

    def basin_call(self) -> Request:
        method = self.pick(["GET", "PUT", "PATCH"] * 6 + ["POST"] * 3 + ["DELETE"])
        name = self.basin_name()
        if method in ("GET", "DELETE"):
            return Request(method, f"/v1/basins/{name}")
        if method == "PATCH":
            return self.with_json(method, f"/v1/basins/{name}", {}, self.basin_config())
        body = present({"config": self.pick([ABSENT, None] + [self.basin_config()] * 6)})
        if method == "PUT":
            return self.with_json(method, f"/v1/basins/{name}", {}, body)
        return self.with_json(method, "/v1/basins", self.request_token(), body | {"basin": name})

    def stream_call(self) -> Request:
        method, headers = self.pick(["GET", "POST", "PUT", "PATCH"] * 3 + ["DELETE"]), self.basin_header()
        if method in ("GET", "DELETE"):
            return Request(method, self.stream_path(), headers)
        if method != "POST":
            return self.with_json(method, self.stream_path(), headers, self.stream_config())
        name = self.pick([self.stream_name()], [ABSENT, "", ".", "..", 1])
        body = present({"stream": name, "config": self.pick([ABSENT, None, {}, self.stream_config()])})
        return self.with_json(method, "/v1/streams", headers | self.request_token(), body)

    def listing(self) -> Request:
        query = {"limit": self.pick([ABSENT, 0, 1, 2, 1001], [-1, "x"])}
        if self.random.random() < 0.3:
            query["prefix"] = self.pick([self.basin], ["-a", "A", "b" * 49])
            query["start_after"] = self.sometimes(["", "a", self.basin, "z-"], ["_"])
            return Request("GET", f"/v1/basins?{urlencode(present(query))}")
        query["prefix"] = self.sometimes(["", "a", "a/", "é ", ".", "z"], ["s" * 513, "\0"])
        query["start_after"] = self.sometimes(["", "A", "..", *STREAMS], ["s" * 513])
        return Request("GET", f"/v1/streams?{urlencode(present(query))}", self.basin_header())

    def check_tail(self) -> Request:
        return Request("GET", self.stream_path("/records/tail"), self.data_headers())

    def data_headers(self) -> dict[str, str]:
        has_config = self.random.random() < 0.4
        config = json.dumps(self.stream_config()) if has_config else ABSENT
        headers = {
            "s2-stream-config": self.pick([config], ["", "null", "{", '{"storage_class":"é"}']),
            "s2-encryption-key": self.pick([KEYS[0]] * 15 + [KEYS[1], ABSENT], ["", "k" * 45, "!", "AAAA"]),
            "s2-format": self.pick([ABSENT, "raw", "json", "base64", "base64", "json-binsafe"], ["hex"]),
        }
        return self.basin_header() | present(headers)

    def record(self) -> dict[str, Any]:
        data = [b"", b"text", "é\n".encode(), b"\xff\0", b"x" * 700]
        plain = [([], body) for body in data] + [([(b"k", b"v"), (b"k", b"")], body) for body in data]
        fences = [([(b"", b"fence")], token) for token in [b"", b"one", b"t" * 36]]
        trims = [([(b"", b"trim")], n.to_bytes(8, "big")) for n in [self.pick([0, 1, 2, 5, U64_MAX])]]
        broken = [
            ([(b"", b"fence")], b"t" * 37),
            ([(b"", b"fence")], b"\xff"),
            ([(b"", b"trim")], b"short"),
            ([(b"", b"unknown")], b""),
            ([(b"", b"fence"), (b"k", b"v")], b""),
            ([], b"x" * (2**20 - 7)),
        ]
        headers, body = self.pick(plain * 5 + fences + trims, broken)
        timestamp = self.pick([ABSENT, U64_MAX, 2**63] + [self.random.randrange(0, 100, 10)] * 40)
        return present({"headers": headers, "body": body, "timestamp": timestamp})

    def batch(self) -> dict[str, Any]:
        records = [self.record() for _ in range(self.pick([1, 1, 2, 4]))]
        half = {"headers": [], "body": b"x" * 2**19}
        members = {
            "records": self.pick([records], [[], [{"headers": [], "body": b""}] * 1001, [half, half]]),
            "match_seq_num": self.pick([ABSENT] * 20 + [0, 1, 2, U64_MAX]),
            "fencing_token": self.pick([ABSENT] * 8 + ["", "", "one"], ["t" * 37]),
        }
        return present(members)

    def protobuf_batch(self) -> bytes:
        batch = self.batch()
        for record in (records := [dict(record) for record in batch["records"]]):
            record["headers"] = [{"name": name, "value": value} for name, value in record["headers"]]
        message = s2_pb2.AppendInput(**batch | {"records": records}).SerializeToString()
        return self.pick([message], [b"\xff", b"\x0a\x05x"])

    def frame(self) -> bytes:
        message = self.protobuf_batch()
        valid = [b"\x00" + message, b"\x0f" + message, b"\x40" + gzip.compress(message, mtime=0)]
        frame = self.pick(
            valid, [b"", b"\x60" + message, b"\x40not gzip", b"\x20not zstd", b"\x80\x01\x90{}"]
        )
        return len(frame).to_bytes(3, "big") + frame

    def append(self) -> Request:
        path, headers = self.stream_path("/records"), self.data_headers()
        encoding = self.pick(["json", "json", "protobuf", "session"])
        if encoding == "session":
            body = b"".join(self.frame() for _ in range(self.pick([0, 1, 2, 3])))
            return Request(
                "POST", path, headers | {"content-type": "s2s/proto"}, self.pick([body], [body + b"\0"])
            )
        headers |= present({"accept": self.sometimes(["application/protobuf", "application/json"])})
        if encoding == "protobuf":
            media = self.pick(["application/protobuf", "application/x-protobuf"])
            return Request("POST", path, headers | {"content-type": media}, self.protobuf_batch())

        def text(value: bytes) -> str:
            if headers.get("s2-format") in ("base64", "json-binsafe"):
                return base64.b64encode(value).decode()
            return value.decode(errors="replace")

        batch = json.loads(json.dumps(self.batch(), default=text))
        faults = [{"records": [{"body": 1}]}, {"records": [{"headers": [["k"]]}]}, {"match_seq_num": -1}]
        faults += [{"records": None}, {"records": [{"body": "not base64"}]}, {"records": [{"body": None}]}]
        return self.with_json("POST", path, headers, batch | self.pick([{}], faults))

    def read(self) -> Request:
        path, headers = self.stream_path("/records"), self.data_headers()
        numbers, times = [0, 0, 0, 1, 2, 3, 5, 8, U64_MAX], [0, 10, 45, 50, 90, 1000, 2**63, U64_MAX]
        starts = [{"seq_num": self.pick(numbers)}] * 4 + [{"timestamp": self.pick(times)}] * 2
        starts += [{"tail_offset": self.pick(numbers)}] * 2 + [{}]
        query = self.pick(starts, [{"seq_num": 0, "tail_offset": 0}, {"seq_num": -1}, {"timestamp": 2**64}])
        query |= {
            "count": self.sometimes([0, 1, 2, 3, 1001, U64_MAX], ["x"]),
            "bytes": self.sometimes([0, 8, 12, 40, 800, U64_MAX], [""]),
            "until": self.sometimes(times),
            "clamp": self.sometimes(["true", "true", "false"], ["1"]),
            "wait": self.sometimes([0], [-1, 2**32]),
        }
        media = ["application/json", "application/protobuf", "text/event-stream"]
        form = self.pick([{}, {"content-type": "s2s/proto"}, *({"accept": each} for each in media)])
        is_sse = form.get("accept") == "text/event-stream"
        if (is_sse or "content-type" in form) and present(query).keys().isdisjoint(
            ["count", "bytes", "until"]
        ):
            query["wait"] = 0 if query["wait"] is ABSENT else query["wait"]
        if is_sse:
            ids = ["0,1,12", "1,2,800", f"{U64_MAX},0,0"]
            headers |= present({"last-event-id": self.sometimes(ids, ["1", "1,2,x", "1,2,3,4"])})
        return Request("GET", f"{path}?{urlencode(present(query))}", headers | form)
