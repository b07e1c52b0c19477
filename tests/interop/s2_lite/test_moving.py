"""Runs moving.py, with both servers, in a network namespace of its own."""

import subprocess
import sys

from harness.processes import ROOT, in_namespaces, program


def test_streams_move_to_s2_lite_and_back_unchanged(tmp_path):
    s2, isolated = program("s2"), in_namespaces(["--net", "--pid", "--fork", "--kill-child"])
    command = [*isolated, sys.executable, "-m", "interop.s2_lite.moving", s2, tmp_path]
    assert subprocess.run(command, cwd=ROOT / "tests", timeout=280).returncode == 0
