"""Finds the shell blocks of the manual, and runs them as a reader would."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .machine import free_port
from .processes import ROOT, TAILRACE, clean_environment, program

# A fenced block, and the block right after it that shows its output, if there is one.
FENCED = re.compile(
    r"^ *```(\w*)\n(.*?)^ *```\n(?:\n```(?:json|text)\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE
)
# In a `console` block a command follows a prompt, and the other lines are its output.
PROMPTED = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.MULTILINE)
NOT_RUN = "# Not run by the tests"
END = "--- end of block ---"
# A reader leaves `tailrace serve` running in a terminal of its own, and stops it before starting another.
PRELUDE = """
stop_server() { if [ -n "${PID:-}" ]; then kill "$PID"; wait "$PID"; PID=; fi; }
tailrace() {
  if [ "$1" != serve ]; then command tailrace "$@"; return; fi
  stop_server
  : > server.out
  "$TAILRACE_PROGRAM" "$@" > server.out &
  PID=$!
  until [ -s server.out ]; do kill -0 "$PID"; sleep 0.05; done
}
"""


@dataclass(frozen=True)
class Block:
    commands: str
    output: str

    @property
    def is_marked_as_not_run(self):
        return self.commands.startswith(NOT_RUN)


def shell_blocks(page):
    blocks = []
    for language, text, output in FENCED.findall((ROOT / page).read_text()):
        if language == "console" and not text.startswith(NOT_RUN):
            blocks.append(Block("".join(PROMPTED.findall(text)), PROMPTED.sub("", text)))
        elif language in ("sh", "bash", "shell", "console"):
            blocks.append(Block(text, output))
    return blocks


def run_in_one_shell(scripts, folder):
    """Returns what each script printed. The ports of the manual become ports of this test."""
    for host in re.findall(r"\w+://(?:[^\s/@]*@)?([^\s/:'\"]+)", "".join(scripts)):
        assert host in ("localhost", "127.0.0.1"), f"a block that names {host} must not be run"
    for name in ["curl", "jq", "openssl", "aws"]:
        if re.search(rf"\b{name} ", "".join(scripts)):
            program(name)
    (folder / "examples").symlink_to(ROOT / "examples")
    address = f"127.0.0.1:{free_port()}"
    environment = {k: v for k, v in clean_environment().items() if not k.startswith("AWS_")} | {
        "PATH": f"{Path(sys.executable).parent}:{Path(TAILRACE).parent}:{os.environ['PATH']}",
        "TAILRACE_LISTEN": address,
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    script = "".join(f"{script}\necho '{END}'\n" for script in scripts)
    script = re.sub(r"(localhost|127\.0\.0\.1|0\.0\.0\.0):3000", address, script)
    # The manual's functions are at port 3001. This socket stands for one that is down.
    with socket.socket() as function, (folder / "out").open("w") as out, (folder / "err").open("w") as err:
        function.bind(("127.0.0.1", 0))
        script = script.replace(":3001", f":{function.getsockname()[1]}")
        script = PRELUDE.replace("$TAILRACE_PROGRAM", TAILRACE) + script + "stop_server"
        options = {"cwd": folder, "env": environment, "stdout": out, "stderr": err, "start_new_session": True}
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script], stdin=subprocess.DEVNULL, **options
        )
        try:
            code = shell.wait(timeout=240)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    printed = (folder / "out").read_text()
    assert code == 0, printed + (folder / "err").read_text()
    return printed.split(END)[:-1]


def is_as_shown(output, shown):
    """Layout and the times of a run may differ from the page, where `…` stands for any text."""

    def comparable(text):
        return re.sub(r"\s|\d{4}-\d\d-\d\dT[\d:.]+|\b\d{10}(\d{3}|\.\d+)?\b", "", text)

    pattern = ".*".join(re.escape(part) for part in comparable(shown).split("…"))
    return re.fullmatch(pattern, comparable(output)) is not None
