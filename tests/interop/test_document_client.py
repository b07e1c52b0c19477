"""Runs library.mjs, an application on the JavaScript SDK, and reads the changes that it made."""

import subprocess
from collections import Counter
from pathlib import Path

from harness.processes import program
from harness.tables import read_records


def test_an_application_on_the_document_client_runs_unchanged(secured_server, name):
    command = [program("node"), Path(__file__).with_name("library.mjs"), name]
    environment = secured_server.aws_environment()
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stderr

    arn = secured_server.aws("dynamodb").describe_table(TableName=name)["Table"]["LatestStreamArn"]
    events = Counter(record["eventName"] for record in read_records(secured_server, arn))
    assert events == {"INSERT": 51, "MODIFY": 6, "REMOVE": 1}
