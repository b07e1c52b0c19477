"""Here each database requires a password, as a deployment's does, and none may reach a log."""

import pytest
from harness.databases import Cassandra, Mongodb
from harness.databases.daemon import PASSWORD


@pytest.fixture(scope="package")
def mongodb():
    with Mongodb(login=True) as database:
        yield database


@pytest.fixture(scope="package")
def cassandra():
    with Cassandra(login=True) as database:
        yield database


@pytest.fixture(params=["mongodb", "cassandra"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def node(launch):
    """Starts a node on a URL, with all its logging on."""
    nodes = []

    def start(url):
        nodes.append(launch(database=url, flags=["--log-level", "debug"]))
        return nodes[-1]

    yield start
    assert not any(PASSWORD in started.log.read_text() for started in nodes)
