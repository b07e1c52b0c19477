"""Programs and child processes."""

import contextlib
import os
import pty
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from .machine import lacking

ROOT = Path(__file__).resolve().parents[2]
TAILRACE = os.environ.get("TAILRACE") or str(ROOT / "target/release/tailrace")


def program(name):
    """The path of a program, from the variable of its name or from PATH. Without it the test is skipped."""
    variable = name.upper().replace("-", "_")
    path = os.environ.get(variable) or shutil.which(name)
    if not path:
        pytest.skip(f"`{name}` IS NOT INSTALLED: set {variable} or put it on PATH")
    return path


def in_namespaces(flags, probe="true"):
    """The start of a command that runs in new namespaces. The script `probe` must succeed in them."""
    unshare = ["unshare", "--map-root-user", *flags]
    if not shutil.which("unshare") or subprocess.run([*unshare, "sh", "-c", probe]).returncode:
        lacking(f"NO NAMESPACE CAN BE MADE: `{' '.join(unshare)}` failed")
    return unshare


def clean_environment():
    """Our environment, less any settings of the person who runs the tests."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("TAILRACE_", "SPIN_VARIABLE_", "S2_"))}


def run_tailrace(*args, variables=None, **options):
    """Runs a command that is expected to end by itself."""
    command = [TAILRACE, *map(str, args)]
    return subprocess.run(
        command,
        capture_output=True,
        text=True,
        timeout=60,
        env=clean_environment() | (variables or {}),
        **options,
    )


def run_on_a_terminal(*args):
    """Runs a command that must succeed, and returns what it showed on standard error."""
    screen, terminal = pty.openpty()
    with subprocess.Popen([TAILRACE, *args], stderr=terminal, env={"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        # Linux reports the end of a terminal's output as an error.
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0, shown
    return shown


def wait_until(condition, what, timeout_secs=60):
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout_secs
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value
