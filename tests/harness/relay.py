"""A proxy in front of a test's server, by which the test changes or loses an answer."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@contextlib.contextmanager
def relay(server, meddle):
    """Gives the proxy's URL. `meddle(request, send)` returns a response, or `None` to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            request = httpx.Request(
                self.command, server.url + self.path, headers=self.headers.items(), content=body
            )
            if (response := meddle(request, server.http.send)) is not None:
                self.send_response(response.status_code)
                self.send_header("content-length", len(response.content))
                self.end_headers()
                self.wfile.write(response.content)

        do_GET = do_POST = do_PATCH = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()
