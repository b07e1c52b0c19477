"""Runs the function of `examples/function` as AWS's images do: on its runtime client, under the emulator."""

import contextlib
import re
import socket
import subprocess
import sys
import time

import pytest
from function.run_function import HERE, set_up
from harness.machine import free_port
from harness.processes import wait_until
from harness.toolchains import go_install

EMULATOR = "github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie"
VERSION = "v0.0.0-20261030222936-bef5c4ba774d"
SDK_ATTEMPTS = 2
ORDERS = [f"order-{number}" for number in range(6)]

pytestmark = [pytest.mark.once_per_host, pytest.mark.timeout(900)]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def emulating(emulator, port, environment, log):
    command = [emulator, "--runtime-interface-emulator-address", f"127.0.0.1:{port}"]
    command += ["--runtime-api-address", f"127.0.0.1:{free_port()}"]
    command += [sys.executable, "-m", "awslambdaric", "shipping.handler"]
    # Lambda sets both names of the region, and boto3 reads this one.
    environment["AWS_DEFAULT_REGION"] = environment["AWS_REGION"]
    environment["AWS_MAX_ATTEMPTS"] = str(SDK_ATTEMPTS)
    with log.open("ab") as output:
        process = subprocess.Popen(command, cwd=HERE, env=environment, stdout=output, stderr=output)
    try:
        wait_until(lambda: is_listening(port), "the emulator to start")
        yield
    finally:
        # On this signal the emulator ends the function's process too.
        process.terminate()
        process.wait(timeout=60)


def test_a_function_under_the_emulator_gets_each_change_in_order(start_server, tmp_path):
    pytest.importorskip("awslambdaric", reason="`awslambdaric` IS NOT INSTALLED: it is for Linux only")
    emulator, port, log = go_install(EMULATOR, VERSION), free_port(), tmp_path / "function.log"
    endpoint = f"http://127.0.0.1:{port}"
    server = start_server(test_mode=True, root_token="the-root-token-of-this-test", lambda_endpoint=endpoint)
    tables = server.aws("dynamodb")

    def put(order, status, house):
        item = {"id": {"S": order}, "status": {"S": status}, "address": {"S": f"house-{house}"}}
        tables.put_item(TableName="orders", Item=item)

    def shipped():
        return re.findall(r"shipped (\S+) to house-(\d+)\n", log.read_text())

    def wait_for(count):
        def have_arrived():
            if server.host == "spin":
                server.sweep()
                time.sleep(0.25)
            return len(shipped()) >= count

        wait_until(have_arrived, f"{count} shipments", timeout_secs=120)

    with emulating(emulator, port, server.aws_environment(), log):
        set_up(tables, server.aws("lambda"))
        for house in range(12):
            for order in ORDERS:
                put(order, "paid", house)
            put("unpaid", "placed", house)
            if action := {2: "roll", 5: "split", 8: "split"}.get(house):
                server.reshard("orders", action)
        wait_for(len(ORDERS) * 12)

        # The function's own write fails until the SDK gives up, so it reports the record and gets it again.
        server.add_fault("PutItem", "internal_error", times=SDK_ATTEMPTS, table="shipments")
        for order in ORDERS:
            put(order, "paid", 12)
        wait_for(len(ORDERS) * 13)

    assert log.read_text().count("cannot ship") == 1
    # The sort is stable, so it keeps the order in which each order's changes came.
    by_order = sorted(shipped(), key=lambda shipment: shipment[0])
    assert by_order == [(order, str(house)) for order in ORDERS for house in range(13)]
    items = tables.scan(TableName="shipments")["Items"]
    assert {item["id"]["S"]: item["address"]["S"] for item in items} == dict.fromkeys(ORDERS, "house-12")
