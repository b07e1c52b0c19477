"""The manual's examples run as written, but for the port, and its links and limits match the tree."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness.processes import ROOT, TAILRACE, clean_environment, program

PAGES = sorted(page for folder in (".", "docs", "tests") for page in (ROOT / folder).glob("*.md"))
# A `sh` block, and the block right after it that shows its output, if there is one.
EXAMPLE = re.compile(r"^```sh\n(.*?)^```\n(?:\n```(?:json|text)\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
END = "--- end of example ---"
# The pages whose examples are run, and how each has its reader start the server.
FLAGS_BY_PAGE = {
    "README.md": [],
    "docs/stream-config.md": [],
    "docs/point-in-time.md": [],
    "docs/moving-data.md": [],
    "docs/testing-consumers.md": ["--test-mode"],
}


def run_script(script, server, folder):
    program("curl"), program("jq")
    (folder / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}:{Path(TAILRACE).parent}:{os.environ['PATH']}"
    environment = clean_environment() | {"PATH": path}
    script = re.sub(r"(localhost|127\.0\.0\.1):3000", rf"\1:{server.port}", script)
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def comparable(output):
    """Layout and the times of a run may differ from the page."""
    return re.sub(r"\s|\d{4}-\d\d-\d\dT[\d:.]+|\b\d{10}(\d{3}|\.\d+)?\b", "", output)


@pytest.mark.parametrize("page", FLAGS_BY_PAGE)
def test_the_examples_print_what_the_page_shows(launch, tmp_path, page):
    examples = EXAMPLE.findall((ROOT / page).read_text())
    assert any(shown for _, shown in examples)
    script = "".join(f"{commands}\necho '{END}'\n" for commands, _ in examples)
    outputs = run_script(script, launch(flags=FLAGS_BY_PAGE[page]), tmp_path).split(END)[:-1]
    for (commands, shown), output in zip(examples, outputs, strict=True):
        if shown:
            assert comparable(output) == comparable(shown), commands
        else:
            assert not re.search(r'"(code|__type)":', output), commands


def test_the_command_that_the_server_suggests_works(launch, tmp_path):
    server = launch()
    command = re.search(r"Try: +(.*)", server.log.read_text())[1]
    assert '"name":"my-first-basin"' in run_script(command, server, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_table_of_limits_names_every_limit_in_the_code():
    sources = "".join((ROOT / part / "limits.rs").read_text() for part in ["handler/src/base", "host/src"])
    documented = re.findall(r"`([A-Z][A-Z0-9_]+)`", (ROOT / "docs/limits.md").read_text())
    assert set(documented) == set(re.findall(r"pub const (\w+)", sources))
