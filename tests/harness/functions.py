"""A Lambda endpoint on loopback, whose functions are a test's own."""

import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .processes import wait_until


class Functions:
    """`behaviour[name](records)` may wait, raise, or return `(status, headers)`. Any other succeeds."""

    def __init__(self):
        self.behaviour = {}
        # The batches that each function has been given, in order.
        self.batches = defaultdict(list)
        self.released = threading.Event()
        functions = self

        class Invoke(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                records = json.loads(self.rfile.read(int(self.headers["content-length"])))["Records"]
                status, headers, body = functions.invoke(self.path.split("/")[3], records)
                self.send_response(status)
                for name, value in (headers | {"content-length": len(body)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self.listener = ThreadingHTTPServer(("127.0.0.1", 0), Invoke)
        self.url = f"http://127.0.0.1:{self.listener.server_port}"

    def invoke(self, name, records):
        self.batches[name].append(records)
        try:
            return *(self.behaviour.get(name, lambda _: None)(records) or (200, {})), b"null"
        except ValueError as error:
            return (
                200,
                {"x-amz-function-error": "Unhandled"},
                json.dumps({"errorMessage": str(error)}).encode(),
            )

    def hang(self, _records):
        """A behaviour that lasts until `released` is set."""
        self.released.wait(timeout=240)

    def records(self, name):
        return [record for batch in self.batches[name] for record in batch]

    def __enter__(self):
        threading.Thread(target=self.listener.serve_forever, kwargs={"poll_interval": 0.02}).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.listener.shutdown()
        self.listener.server_close()


def deliver_until(server, condition, what):
    """Under Spin it takes sweeps to deliver. Our host gets no such help."""
    return wait_until(lambda: (server.host == "spin" and server.sweep()) or condition(), what)
