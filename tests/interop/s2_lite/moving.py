"""Moves streams from Tailrace to `s2 lite` and back, with `tailrace export` and `import`.

Usage: moving.py S2 FOLDER. It refuses to run unless loopback is the only interface.
"""

import base64
import sys
from pathlib import Path
from types import SimpleNamespace

from harness.commands import Commands
from harness.s2 import Basin, stream_path
from harness.server import Server

from .differential import bring_up_loopback, s2_lite

ODD_NAME = "a/b c+%é?"
ALL = ["--prefix", ""]


def fill(basin):
    def put(stream, *records, form="raw"):
        path = stream_path(stream, "/records")
        basin.request("POST", path, {"s2-format": form}, json={"records": records}).raise_for_status()

    basin.create("empty", retention_policy={"infinite": {}})
    basin.create("arrival", timestamping={"mode": "arrival"})
    basin.create("future", timestamping={"uncapped": True})
    put("arrival", {"body": "then"})
    put("future", {"timestamp": 2**63})
    put(
        ODD_NAME,
        {"timestamp": 5, "headers": [["k", "é"], ["k", ""]]},
        {"headers": [["", "fence"]], "body": "me"},
    )
    put(ODD_NAME, {"headers": [["", "dHJpbQ=="]], "body": "AAAAAAAAAAA="}, form="base64")
    for size in [2**20 - 8, 700_000, 700_000]:
        put("large", {"body": base64.b64encode(b"\xff" * size).decode()}, form="base64")
    for _ in range(3):
        put("long", *({"body": str(n)} for n in range(700)))


def move(ours, lite):
    here, there = Commands.of(ours), Commands(S2_BASIN_ENDPOINT=lite.url, S2_ACCESS_TOKEN="any")
    fill(Basin(ours, "the-original", create_stream_on_append=True))
    original = here.export("--basin", "the-original", *ALL)
    assert len(original) == 6 + 2108

    in_lite = Basin(lite, "in-s2-lite")
    there.load(original[:-500], "--basin", in_lite.name)
    assert "had 1,608 of them already" in there.load(original, "--basin", in_lite.name)
    assert in_lite.tail("long") == 2100
    from_lite = there.export("--basin", in_lite.name, *ALL)
    assert from_lite == original

    here.load(from_lite, "--basin", Basin(ours, "back-again").name)
    assert here.export("--basin", "back-again", *ALL) == original

    bad = [{"body": "fine"}] * 4 + [{"headers": [["", "unknown"]]}]
    said = there.refusal("import", "--basin", in_lite.name, "--stream", "bad", "-", input=bad)
    assert said.startswith("error: line 5: ") and in_lite.tail("bad") == 4, said


def main():
    program, folder = sys.argv[1], Path(sys.argv[2])
    bring_up_loopback()
    ours = Server("tailrace", folder)
    try:
        with s2_lite(program, folder) as http:
            move(ours.start(), SimpleNamespace(http=http, url=str(http.base_url)))
    finally:
        ours.kill()


if __name__ == "__main__":
    main()
