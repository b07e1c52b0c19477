"""Runs one database server for a Rust test, until standard input closes. Every line, in and out, is JSON.

The first line out is `[port, folder]`, or null if there is no server. Then each `[method, argument, ...]`
is answered with `[succeeded, output]`.
"""

import json
import sys

from .machine import Lacking


def say(answer):
    print(json.dumps(answer), flush=True)


def keep(kind):
    try:
        with kind() as server:
            say([server.port, str(server.folder)])
            for method, *arguments in map(json.loads, sys.stdin):
                try:
                    say([True, getattr(server, method)(*arguments) or ""])
                except AssertionError as failure:
                    say([False, str(failure)])
    except Lacking as reason:
        print(f"\n!!! {reason} !!!", file=sys.stderr)
        say(None)
