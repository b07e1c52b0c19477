"""The manual's commands run as written, but for the port, and its links and limits match the tree."""

import re
import shutil
import subprocess

import pytest
from harness.machine import free_port
from harness.manual import is_as_shown, run_in_one_shell, shell_blocks
from harness.processes import ROOT, TAILRACE, clean_environment, program

PAGES = sorted(
    str(page.relative_to(ROOT)) for f in (".", "docs", "tests") for page in (ROOT / f).glob("*.md")
)
SERVE = "tailrace serve"
WITH_ORDERS = "tailrace serve --test-mode --init-file examples/pytest/init.json"
# The pages whose blocks are run here, in order, and what each takes its reader to have done before.
SET_UP_BY_PAGE = {
    "README.md": SERVE,
    "docs/first-consumer.md": "",
    "docs/first-streams.md": "",
    "docs/moving-data.md": SERVE,
    "docs/point-in-time.md": SERVE,
    "docs/stream-config.md": SERVE,
    "docs/testing-consumers.md": "",
    "docs/upgrading.md": "cp old.db tailrace.db",
}
# Blocks that another test runs, with its own paths and addresses: by page and by how the block begins.
TEST_BY_BLOCK = {
    ("README.md", "make run"): "tests/server/test_manual.py::test_make_run_starts_a_server",
    ("docs/moving-data.md", "tailrace import --table orders items.jsonl"): (
        "tests/server/commands/test_items.py::test_a_bad_line_is_named_and_just_those_before_it_are_written"
    ),
    (
        "docs/moving-data.md",
        "tailrace tail",
    ): "tests/server/commands/test_tail.py::test_it_starts_now_or_at_the_time_given",
    (
        "docs/moving-data.md",
        "S2_ACCESS_TOKEN=…",
    ): "tests/server/commands/test_streams.py::test_an_endpoint_may_have_the_basin_in_it",
    ("docs/testing-consumers.md", "python examples/function"): (
        "examples/function/test_function.py::test_paid_orders_are_shipped_and_a_bad_one_is_given_up"
    ),
    ("docs/testing-consumers.md", "aws-lambda-rie"): (
        "tests/interop/lambda_runtime/test_lambda_runtime.py::test_a_function_under_the_emulator_gets_each_change_in_order"
    ),
}


def other_tests(page, block):
    return [
        test for (p, start), test in TEST_BY_BLOCK.items() if p == page and block.commands.startswith(start)
    ]


def blocks_to_run(page):
    return [
        block for block in shell_blocks(page) if not (block.is_marked_as_not_run or other_tests(page, block))
    ]


@pytest.mark.parametrize("page", SET_UP_BY_PAGE)
def test_the_commands_print_what_the_page_shows(tmp_path, page):
    blocks = blocks_to_run(page)
    assert blocks
    shutil.copy(ROOT / "tests/component/formats/1.db", tmp_path / "old.db")
    _, *outputs = run_in_one_shell([SET_UP_BY_PAGE[page], *(block.commands for block in blocks)], tmp_path)
    for block, output in zip(blocks, outputs, strict=True):
        if block.output:
            assert is_as_shown(output, block.output), block.commands + output
        else:
            assert not re.search(r'"(code|__type)":', output), block.commands + output


def test_make_run_starts_a_server(tmp_path):
    """`make test` has done the build, so that step is left out."""
    (tmp_path / "target/release").mkdir(parents=True)
    (tmp_path / "target/release/tailrace").symlink_to(TAILRACE)
    address = f"127.0.0.1:{free_port()}"
    command = [program("make"), "--silent", "--file", ROOT / "Makefile", "--assume-old=host", "run"]
    environment = clean_environment() | {"TAILRACE_LISTEN": address, "MAKEFLAGS": ""}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) as make:
        try:
            assert any(address in line for line in make.stdout)
            assert (tmp_path / "tailrace.db").exists()
        finally:
            make.terminate()


def test_the_command_that_the_server_suggests_works(launch, tmp_path):
    command = re.search(r"Try: +(.*)", launch().log.read_text())[1]
    assert '"name":"my-first-basin"' in run_in_one_shell([command], tmp_path)[0]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    page = ROOT / page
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
