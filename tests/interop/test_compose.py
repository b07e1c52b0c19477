"""deploy/compose.yaml, as Compose reads it. No container is started: the binary stands in for the image."""

import json
import re
import subprocess
from urllib.parse import urlsplit

from harness.commands import Commands, environment
from harness.processes import ROOT, program

SECRETS = {"TAILRACE_ROOT_TOKEN": "a-root-token", "POSTGRES_PASSWORD": "letters"}


def config(**variables):
    files = ["--env-file", "/dev/null", "--file", ROOT / "deploy/compose.yaml"]
    command = [program("docker-compose"), *files, "config", "--format", "json"]
    return subprocess.run(command, env=environment(**variables), capture_output=True, text=True, timeout=60)


def test_it_does_not_start_without_its_secrets():
    for name in SECRETS:
        done = config(**SECRETS | {name: ""})
        assert done.returncode and name in done.stderr


def test_a_server_with_its_settings_passes_the_images_health_check(launch, postgres):
    services = json.loads(config(**SECRETS, TAILRACE_BASE_PATH="/tailrace").stdout)["services"]
    ours, theirs = services["tailrace"], services["postgres"]["environment"]
    settings = {name.removeprefix("TAILRACE_").lower(): value for name, value in ours["environment"].items()}
    url = urlsplit(settings.pop("db"))
    expected = [theirs[f"POSTGRES_{part}"] for part in ["USER", "PASSWORD", "DB"]]
    assert [url.hostname, url.username, url.password, url.path[1:]] == ["postgres", *expected]

    database = postgres.new_database().partition("?")[0] + "?" + url.query
    server = launch(
        database=database, **{name: value for name, value in settings.items() if value is not None}
    )
    assert server.http.get("/tailrace/v1/basins").status_code == 200
    dockerfile = (ROOT / ours["build"]["context"] / ours["build"]["dockerfile"]).read_text()
    _, *check = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", dockerfile, re.MULTILINE)[1])
    listen = re.search(r"TAILRACE_LISTEN=(.*):3000", dockerfile)[1]
    assert Commands(TAILRACE_LISTEN=f"{listen}:{server.port}").run(*check)[0] == "OK\n"
