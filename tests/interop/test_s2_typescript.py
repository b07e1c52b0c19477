"""Runs s2_sdk.test.mjs, the tests of the TypeScript SDK, against each platform."""

import re
import subprocess
import warnings
from pathlib import Path

from harness.processes import program
from harness.s2 import client_environment


def test_the_typescript_sdk_works_unchanged(secured_server):
    command = [program("node"), "--test-reporter=tap", Path(__file__).with_name("s2_sdk.test.mjs")]
    environment = client_environment(secured_server)
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^# pass [1-9]", done.stdout, re.MULTILINE), done.stdout
    for reason in re.findall(r"# SKIP (.*)", done.stdout):
        warnings.warn(f"PART OF THE TYPESCRIPT SDK WAS NOT TESTED: {reason}", stacklevel=1)
