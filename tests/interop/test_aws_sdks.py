"""Runs one application on the AWS SDKs for Go and Java. It checks its answers, and prints its changes."""

import subprocess
from pathlib import Path

import pytest
from harness.toolchains import go_program, java_program

HERE = Path(__file__).parent
COMMANDS = {
    "go": lambda: [go_program(HERE / "go_sdk")],
    "java": lambda: java_program(HERE / "java_sdk/Library.java"),
}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("language", COMMANDS)
def test_an_application_runs_unchanged(secured_server, name, language):
    command, environment = [*COMMANDS[language](), name], secured_server.aws_environment()
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180)
    assert ran.returncode == 0, ran.stderr
    # The Go SDK only warns of an answer that fails its checksum.
    assert "WARN" not in ran.stderr

    changes = ran.stdout.splitlines()
    assert sorted(changes[:-2]) == sorted(f"INSERT {place}" for place in range(21))
    assert sorted(changes[-2:]) == ["MODIFY 0", "REMOVE 20"]
