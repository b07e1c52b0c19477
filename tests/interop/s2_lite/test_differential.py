"""Runs differential.py, with both servers, in a network namespace of its own.

SEED and EPISODES choose other requests. A reported seed replays alone with EPISODES=1.
"""

import os
import subprocess
import sys

import pytest
from harness.processes import ROOT, in_namespaces, program

# The process namespace ends both servers, however the driver ends.
NAMESPACES = ["--net", "--pid", "--fork", "--kill-child"]


def pytest_generate_tests(metafunc):
    if "host" in metafunc.fixturenames:
        # PostgreSQL is out of reach from the namespace.
        platforms = metafunc.config.getoption("platforms").split(",")
        metafunc.parametrize("host", [platform for platform in platforms if "postgres" not in platform])


@pytest.mark.timeout(0)
def test_s2_lite_gives_the_same_answers(host, tmp_path):
    s2, isolated = program("s2"), in_namespaces(NAMESPACES)
    if host == "spin":
        program("spin")
    seed, episodes = os.environ.get("SEED", "0"), os.environ.get("EPISODES", "50")
    driver = [sys.executable, "-m", "interop.s2_lite.differential"]
    command = [*isolated, *driver, s2, host, tmp_path, seed, episodes]
    assert subprocess.run(command, cwd=ROOT / "tests", timeout=300 + 10 * int(episodes)).returncode == 0
