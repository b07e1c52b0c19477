"""Starts Tailrace and the function in shipping.py, joins them with mapping.json, and places a few orders.

    python examples/function/run_function.py

It runs until Ctrl-C, and keeps nothing. Meanwhile it ships any paid order that you put in `orders`.
"""

import argparse
import contextlib
import importlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import boto3

HERE = Path(__file__).resolve().parent
ORDERS = [
    {"id": "order-1", "status": "paid", "address": "1 Mill Lane"},
    # The filter keeps this one from the function.
    {"id": "order-2", "status": "placed", "address": "2 Weir Road"},
    # The function fails on this one, and the mapping gives it up after two retries.
    {"id": "order-3", "status": "paid"},
]


class Invoke(BaseHTTPRequestHandler):
    """Lambda's Invoke route, as `sam local start-lambda` or the runtime emulator would serve it."""

    def do_POST(self) -> None:
        event = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = json.dumps(importlib.import_module("shipping").handler(event, None)).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def set_up(tables: Any, functions: Any) -> None:
    """Makes the tables and the mapping, with the calls that would make them on AWS."""
    table = {
        "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
        "BillingMode": "PAY_PER_REQUEST",
    }
    stream = {"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"}
    tables.create_table(TableName="shipments", **table)
    orders = tables.create_table(TableName="orders", StreamSpecification=stream, **table)["TableDescription"]
    mapping = json.loads((HERE / "mapping.json").read_bytes())
    functions.create_event_source_mapping(EventSourceArn=orders["LatestStreamArn"], **mapping)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    built = shutil.which(HERE.parents[1] / "target/release/tailrace")
    parser.add_argument("--tailrace", default=built or "tailrace", help="the server's program")
    parser.add_argument("--port", type=int, default=3000)
    args = parser.parse_args()
    if not shutil.which(args.tailrace):
        parser.error(f"{args.tailrace} was not found: run `make host`, or name it with --tailrace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    function = ThreadingHTTPServer(("127.0.0.1", 0), Invoke)
    threading.Thread(target=function.serve_forever, daemon=True).start()
    # Every client in this process, the function's too, now goes to Tailrace.
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{args.port}"
    boto3.setup_default_session(
        region_name="us-east-1",
        aws_access_key_id="tailrace",
        aws_secret_access_key=os.environ.get("TAILRACE_ROOT_TOKEN", "any"),
    )

    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(KeyboardInterrupt):
        command = [
            args.tailrace,
            "serve",
            "--listen",
            f"127.0.0.1:{args.port}",
            "--db",
            f"{folder}/orders.db",
        ]
        command += ["--lambda-endpoint", f"http://127.0.0.1:{function.server_port}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                # The server prints its address once it is ready, or ends and says why.
                if not server.stdout or not server.stdout.readline():
                    raise SystemExit(1)
                tables = boto3.client("dynamodb")
                set_up(tables, boto3.client("lambda"))
                print(f"Tailrace is at {os.environ['AWS_ENDPOINT_URL']}. Ctrl-C stops it.", flush=True)
                for order in ORDERS:
                    tables.put_item(TableName="orders", Item={k: {"S": v} for k, v in order.items()})
                server.wait()
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
