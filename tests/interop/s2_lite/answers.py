"""Turns a response into a value that two servers can be compared by."""

import json
import time
from typing import Any

import httpx
from google.protobuf.json_format import MessageToDict
from harness.s2 import sse_events
from s2_sdk._generated.s2.v1 import s2_pb2

DAY_MS = 86_400_000


def answer(response: httpx.Response) -> dict[str, Any]:
    media = response.headers.get("content-type", "").split(";")[0]
    message = s2_pb2.ReadBatch if response.request.method == "GET" else s2_pb2.AppendAck
    body: Any = response.text
    if media == "application/json":
        body = response.json()
    elif media == "application/protobuf":
        body = decode(message, response.content)
    elif media == "text/event-stream":
        body = joined([sse_part(event) for event in sse_events(response)])
    elif media == "s2s/proto":
        body = joined(frames(message, response.content))
    result = response.headers.get("s2-provision-result")
    return {"status": response.status_code, "media": media, "result": result, "body": timeless(body)}


def decode(message: Any, data: bytes) -> dict[str, Any]:
    return MessageToDict(message.FromString(data), preserving_proto_field_name=True)


def sse_part(event: dict[str, str]) -> dict[str, Any]:
    if "event" not in event:
        return {"done": event["data"]}
    data = json.loads(event["data"])
    return data | {"id": event["id"]} if event["event"] == "batch" else {event["event"]: data}


def frames(message: Any, data: bytes) -> list[dict[str, Any]]:
    parts = []
    while data:
        end = 3 + int.from_bytes(data[:3], "big")
        flag, payload, data = data[3], data[4:end], data[end:]
        if flag & 0x80:
            parts.append({"status": int.from_bytes(payload[:2], "big"), "error": json.loads(payload[2:])})
        else:
            parts.append(decode(message, payload))
    return parts


def joined(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A session's parts, less what is left to chance: where batches end, and which acks share a commit."""
    whole: list[dict[str, Any]] = []
    for part in parts:
        if "start" in part:
            del part["tail"]
        if "records" in part and whole and "records" in whole[-1]:
            part["records"] = whole.pop()["records"] + part["records"]
        whole.append(part)
    return whole


def timeless(value: Any, name: str = "") -> Any:
    """Replaces each reading of the server's clock."""
    if isinstance(value, dict):
        return {key: timeless(member, key) for key, member in value.items()}
    if isinstance(value, list):
        return [timeless(item) for item in value]
    is_now = name == "timestamp" and abs(int(value) - time.time() * 1000) < DAY_MS
    return "now" if is_now or (name in ("created_at", "deleted_at") and value) else value
