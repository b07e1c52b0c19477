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
ROOT_TOKEN = "export TAILRACE_ROOT_TOKEN=the-root-token-of-this-page"
# The pages whose blocks are run here, in order, and what each takes its reader to have done before.
SET_UP_BY_PAGE = {
    "README.md": SERVE,
    "docs/access-keys.md": f"{ROOT_TOKEN}; {SERVE}",
    "docs/backup.md": WITH_ORDERS,
    "docs/damage.md": WITH_ORDERS,
    "docs/deploy.md": "",
    "docs/dynamodb-streams.md": WITH_ORDERS,
    "docs/first-consumer.md": "",
    "docs/first-streams.md": "",
    "docs/lambda.md": "",
    "docs/moving-data.md": SERVE,
    "docs/operations.md": f"echo the-first-root-token > token; {SERVE} --root-token-file token",
    "docs/point-in-time.md": SERVE,
    "docs/s2.md": f"""{SERVE}
        curl -s localhost:3000/v1/basins --json '{{"basin":"my-basin"}}'
        printf '{{"body":"%s"}}\\n' ping pong | tailrace import --basin my-basin --stream chat/1 -""",
    "docs/security.md": "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=a -keyout key.pem -out cert.pem",
    # The route is the handler's, so it is the same without Spin.
    "docs/spin.md": f"{ROOT_TOKEN}; TOKEN=$TAILRACE_ROOT_TOKEN; {SERVE}",
    "docs/stream-config.md": SERVE,
    "docs/test-suites.md": "",
    "docs/testing-consumers.md": "",
    "docs/upgrading.md": "cp old.db tailrace.db",
}
# Blocks that another test runs, with its own paths and addresses: by page, and by how the block begins.
# Each test is given as its file and the start of its name.
TEST_BY_BLOCK = {
    ("README.md", "make run"): "test_manual.py::test_make_run",
    ("docs/browser.md", ""): "test_browser.py::test_the_guide_leads",
    ("docs/moving-data.md", "tailrace import --table"): "test_items.py::test_a_bad_line_is_named",
    ("docs/moving-data.md", "tailrace tail"): "test_tail.py::test_it_starts_now_or_at_the_time_given",
    ("docs/postgres.md", "TAILRACE_DB="): "test_postgres_tls.py::test_a_node_serves_over_tls",
    ("docs/postgres.md", "PGPASSWORD="): "test_postgres_tls.py::test_the_environment_gives",
    ("docs/postgres.md", "tailrace serve"): "test_failover.py::test_a_promotion_under_load",
    ("docs/s2.md", "s2 issue-access-token"): "test_s2_cli.py::test_an_issued_token_works",
    (
        "docs/spin.md",
        "export SPIN_VARIABLE_DATABASE_URL",
    ): "test_spin_connections.py::test_the_manuals_example",
    ("docs/stores.md", "tailrace copy"): "test_copy.py::test_a_server_carries_on_from_a_copy",
    (
        "docs/test-suites.md",
        "tailrace serve --db :memory: --lambda",
    ): "test_terraform.py::test_terraform_applies",
    (
        "docs/testing-consumers.md",
        "python examples/function",
    ): "test_function.py::test_paid_orders_are_shipped",
    (
        "docs/testing-consumers.md",
        "aws-lambda-rie",
    ): "test_lambda_runtime.py::test_a_function_under_the_emulator",
}


def other_tests(page, block):
    return [
        test for (p, start), test in TEST_BY_BLOCK.items() if p == page and block.commands.startswith(start)
    ]


def blocks_to_run(page):
    return [
        block for block in shell_blocks(page) if not (block.is_marked_as_not_run or other_tests(page, block))
    ]


@pytest.mark.parametrize("page", PAGES)
def test_every_shell_block_is_run_or_says_that_it_is_not(page):
    assert page in SET_UP_BY_PAGE or not blocks_to_run(page), "see 'The manual' in CONTRIBUTING.md"


@pytest.mark.parametrize(("page", "start"), TEST_BY_BLOCK)
def test_a_block_that_is_left_to_another_test_exists_and_so_does_that_test(page, start):
    assert any(b.commands.startswith(start) and not b.is_marked_as_not_run for b in shell_blocks(page))
    name, test = TEST_BY_BLOCK[page, start].split("::")
    [file] = [file for folder in ("tests", "examples") for file in (ROOT / folder).rglob(name)]
    assert f"def {test}" in file.read_text()


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(([^)#]*)", (ROOT / "README.md").read_text()))
    assert set(PAGES) - linked == {"README.md"}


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
