"""What the tests need of the machine. This uses only the standard library, as the Rust tests run it too."""

import os
import socket
import unittest


class Lacking(unittest.SkipTest):
    """pytest skips a test that raises this."""


def lacking(reason):
    """Skips the test, for want of something that CI must have. With CI=true it fails instead."""
    raise (AssertionError if os.environ.get("CI") == "true" else Lacking)(reason)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
