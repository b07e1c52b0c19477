"""The pytest fixtures. A test that takes `server` or `start_server` runs once for each platform.

`--platforms tailrace,spin-postgres` picks some. `tailrace-mongodb` and `tailrace-cassandra` run only if they
are picked.
"""

import contextlib
import os
import uuid

import pytest

from .databases import Cassandra, Mongodb
from .postgres import Postgres
from .processes import TAILRACE
from .server import Server

PLATFORMS = ["tailrace", "tailrace-postgres", "spin", "spin-postgres"]

# The AWS SDKs must never look for credentials anywhere else.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# The fixture in examples/pytest starts a server by itself.
os.environ["TAILRACE"] = TAILRACE


def pytest_addoption(parser):
    parser.addoption("--platforms", default=",".join(PLATFORMS), help="hosts and stores to test on")


def pytest_generate_tests(metafunc):
    if "platform" in metafunc.fixturenames:
        platforms = metafunc.config.getoption("platforms").split(",")
        if metafunc.definition.get_closest_marker("once_per_host"):
            platforms = [name for name in platforms if name.partition("-")[0] not in {*platforms} - {name}]
        metafunc.parametrize("platform", platforms, scope="session")


def pytest_terminal_summary(terminalreporter):
    reasons = {report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])}
    for reason in sorted(reasons):
        terminalreporter.write_sep("!", reason, yellow=True, bold=True)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as database:
        yield database


@pytest.fixture(scope="session")
def mongodb():
    with Mongodb() as database:
        yield database


@pytest.fixture(scope="session")
def cassandra():
    with Cassandra() as database:
        yield database


@contextlib.contextmanager
def launcher(request):
    """Gives a function that starts a server on a platform, with `Server`'s options. All end on exit."""
    with contextlib.ExitStack() as stack:

        def launch(platform="tailrace", **options):
            host, _, store = platform.partition("-")
            if store and "database" not in options:
                options["database"] = request.getfixturevalue(store).new_database()
            server = Server(host, request.getfixturevalue("tmp_path_factory").mktemp(platform), **options)
            stack.callback(server.http.close)
            stack.callback(server.kill)
            return server.start()

        yield launch


@pytest.fixture
def launch(request):
    """Starts servers for this test alone: on our host and SQLite, unless it names a platform."""
    with launcher(request) as launch:
        yield launch


@pytest.fixture
def start_server(launch, platform):
    """Starts a server for this test alone, such as `start_server(test_clock=True)`."""
    return lambda **options: launch(platform, **options)


@pytest.fixture(scope="session")
def server(request, platform):
    """A server with default settings that tests share. Each keeps to names of its own."""
    with launcher(request) as launch:
        yield launch(platform)


@pytest.fixture(scope="session")
def secured_server(request, platform):
    """A shared server that has a root token, `secured_server.token`."""
    with launcher(request) as launch:
        yield launch(platform, root_token="root-" + uuid.uuid4().hex)


@pytest.fixture(scope="session")
def tuned_server(request, platform):
    """A shared server whose other settings are not the defaults. Any test may move its clock on."""
    settings = {"max_request_secs": 2, "cors_origins": "https://app.example", "locations": "here,there"}
    with launcher(request) as launch:
        yield launch(platform, test_clock=True, **settings)


@pytest.fixture(scope="session")
def anyio_backend():
    """Tests marked `anyio` run on asyncio, as the S2 SDK needs."""
    return "asyncio"


@pytest.fixture
def name():
    """A name that no other test has, and that suits a basin, a stream or a table."""
    return "test-" + uuid.uuid4().hex[:16]
