"""The console in headless Chromium, from the files built into the handler."""

import pytest
from harness.console import PLAIN_HOST, Basin, Table
from harness.fixtures import launcher
from harness.functions import Functions
from harness.processes import program
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    flags = [f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a pop-up, a breach of the policy or a request to another origin."""
    context, faults, origins = browser.new_context(), [], set()
    context.on("weberror", lambda event: faults.append(event.error.stack))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda request: origins.add(request.url.split("/")[2]))
    context.expose_function("reportViolation", lambda directive: faults.append(directive))
    context.add_init_script(
        "addEventListener('securitypolicyviolation', e => reportViolation(e.violatedDirective))"
    )
    page = context.new_page()
    page.faults = faults
    yield page
    context.close()
    assert faults == []
    assert len(origins) == 1, origins


@pytest.fixture(scope="session")
def functions():
    with Functions() as functions:
        yield functions


@pytest.fixture(scope="session")
def lab(request, platform, functions):
    """A shared server in test mode, whose streams start with two shards. Any test may move its clock."""
    with launcher(request) as launch:
        yield launch(platform, test_mode=True, stream_shards=2, lambda_endpoint=functions.url)


@pytest.fixture(scope="session")
def locked_server(request, platform, functions):
    """A shared server in another region, whose root token is longer than a SHA-256 block."""
    with launcher(request) as launch:
        yield launch(platform, root_token="long-" * 20, region="eu-west-3", lambda_endpoint=functions.url)


@pytest.fixture
def basin(server, name):
    return Basin(server, name)


@pytest.fixture
def table(server, name):
    return Table(server, name)
