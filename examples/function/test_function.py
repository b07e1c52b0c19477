"""Runs the example by its one command."""

import subprocess
import sys
from pathlib import Path

import boto3
from harness.machine import free_port
from harness.processes import TAILRACE, clean_environment, wait_until


def test_paid_orders_are_shipped_and_a_bad_one_is_given_up(tmp_path):
    port, log = free_port(), tmp_path / "output"
    command = [sys.executable, Path(__file__).with_name("run_function.py")]
    command += ["--tailrace", TAILRACE, "--port", str(port)]
    keys = {"aws_access_key_id": "any", "aws_secret_access_key": "any"}
    tables = boto3.client("dynamodb", "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", **keys)

    def has_printed(text, times=1):
        assert example.poll() is None, log.read_text()
        return log.read_text().count(text) >= times

    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, env=clean_environment()) as example,
    ):
        try:
            wait_until(lambda: has_printed("cannot ship order-3", times=3), "the retries")
            order = {"id": {"S": "order-4"}, "status": {"S": "paid"}, "address": {"S": "4 Sluice Street"}}
            tables.put_item(TableName="orders", Item=order)
            wait_until(lambda: has_printed("shipped order-4"), "the next order")
            shipped = [item["id"]["S"] for item in tables.scan(TableName="shipments")["Items"]]
        finally:
            example.terminate()
    assert example.returncode == 0
    assert sorted(shipped) == ["order-1", "order-4"]
    assert log.read_text().splitlines()[1:] == [
        "shipped order-1 to 1 Mill Lane",
        *["cannot ship order-3: KeyError('address')"] * 3,
        "shipped order-4 to 4 Sluice Street",
    ]
