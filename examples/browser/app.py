"""The backend of a page that shows an answer word by word. docs/browser.md is its guide.

It alone has the root token, in TAILRACE_ROOT_TOKEN. It writes each answer to a stream, and gives the page
a token that can read that one stream for a few minutes. The words then go from Tailrace to the browser.
"""

import argparse
import json
import os
import re
import secrets
import threading
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote

BASIN = "browser-example"
STREAM_CONFIG = {"retention_policy": {"age": 86_400}, "delete_on_empty": {"min_age_secs": 3600}}
FILES = {"/": ("index.html", "text/html"), "/page.js": ("page.js", "text/javascript")}
QUESTION_BYTES = 8000
OUTAGE_SECS = 300
REPLY = """Each word of this answer is a record in a stream. Reload the page, and it reads the stream again
from the start while the rest is still being written. Stop the server and start it again, and the page goes on
from the last word that it has: none is lost, and none comes twice. The token in its URL can read this one
stream, and only for a few minutes. When it expires, the page asks for another."""


def generate(question: str, word_secs: float) -> Iterator[str]:
    """Stands in for a language model."""
    for word in f"You asked: {question} {REPLY}".split():
        time.sleep(word_secs)
        yield word + " "


@dataclass(frozen=True)
class Tailrace:
    url: str
    root_token: str

    def call(self, method: str, path: str, body: Any = None) -> Any:
        headers = {
            "authorization": f"Bearer {self.root_token}",
            "s2-basin": BASIN,
            "content-type": "application/json",
        }
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/v1{path}", data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as answer:
            return json.load(answer)

    def write(self, stream: str, words: Iterator[str]) -> None:
        seq_num = 0
        for word in words:
            self.append(stream, seq_num, {"body": word})
            seq_num += 1
        self.append(stream, seq_num, {"headers": [["end", ""]]})

    def append(self, stream: str, seq_num: int, record: dict[str, Any]) -> None:
        """Outlasts a restart. With `match_seq_num`, a record whose ack was lost is not written twice."""
        batch, deadline = {"records": [record], "match_seq_num": seq_num}, time.monotonic() + OUTAGE_SECS
        while time.monotonic() < deadline:
            try:
                self.call("POST", f"/streams/{quote(stream, safe='')}/records", batch)
                return
            except HTTPError as error:
                # The stream has no other writer, so the earlier try got through.
                if error.code == 412:
                    return
                if error.code < 500 and error.code not in (408, 429):
                    raise
            except (OSError, HTTPException):
                pass
            time.sleep(0.5)
        raise TimeoutError(f"gave up on {stream}")

    def issue_token(self, stream: str, life: timedelta) -> str:
        token = {
            "id": f"page-{secrets.token_hex(16)}",
            "scope": {"basins": {"exact": BASIN}, "streams": {"exact": stream}, "ops": ["read"]},
            "expires_at": (datetime.now(timezone.utc) + life).isoformat(),
        }
        return str(self.call("POST", "/access-tokens", token)["access_token"])


class Handler(BaseHTTPRequestHandler):
    tailrace: Tailrace
    options: argparse.Namespace

    def user(self) -> str | None:
        """A random cookie stands in for your application's sign-in."""
        found = re.search(r"(?:^|; *)user=([0-9a-f]{32})(?:;|$)", self.headers.get("cookie", ""))
        return found[1] if found else None

    def do_GET(self) -> None:
        file = FILES.get(self.path.partition("?")[0])
        if not file:
            return self.send_error(404)
        cookie = f"user={self.user() or secrets.token_hex(16)}; HttpOnly; SameSite=Lax"
        self.reply(Path(__file__).with_name(file[0]).read_bytes(), file[1], cookie)

    def do_POST(self) -> None:
        user, ticket = self.user(), re.fullmatch(r"/answers/([0-9a-f]{16})/ticket", self.path)
        length = self.headers.get("content-length", "0")
        if not user:
            return self.send_error(401)
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > QUESTION_BYTES:
            return self.send_error(413)
        body = self.rfile.read(int(length)).decode(errors="replace")
        try:
            if self.path == "/answers":
                answer = self.begin_answer(user, body)
            elif ticket:
                answer = self.issue_ticket(f"{user}/{ticket[1]}")
            else:
                return self.send_error(404)
        except (OSError, HTTPException) as error:
            self.log_error("Tailrace: %s", error)
            return self.send_error(404 if isinstance(error, HTTPError) and error.code == 404 else 503)
        self.reply(json.dumps(answer).encode(), "application/json")

    def begin_answer(self, user: str, question: str) -> dict[str, str]:
        answer_id = secrets.token_hex(8)
        stream, words = f"{user}/{answer_id}", generate(question, self.options.word_secs)
        self.tailrace.call("POST", "/streams", {"stream": stream, "config": STREAM_CONFIG})
        threading.Thread(target=self.tailrace.write, args=(stream, words), daemon=True).start()
        return {"id": answer_id}

    def issue_ticket(self, stream: str) -> dict[str, str]:
        # An EventSource cannot see a status, so the page learns here that a stream is gone.
        self.tailrace.call("GET", f"/streams/{quote(stream, safe='')}")
        token = self.tailrace.issue_token(stream, timedelta(seconds=self.options.token_secs))
        server = (self.options.public_url or self.tailrace.url).rstrip("/")
        return {"server": server, "basin": BASIN, "stream": stream, "token": token}

    def reply(self, body: bytes, content_type: str, cookie: str | None = None) -> None:
        self.send_response(200)
        self.send_header("content-type", f"{content_type}; charset=utf-8")
        self.send_header("content-length", str(len(body)))
        self.send_header("cache-control", "no-store")
        if cookie:
            self.send_header("set-cookie", cookie)
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="where to serve the page, on 127.0.0.1")
    parser.add_argument("--tailrace", default="http://127.0.0.1:3000", help="the server's URL")
    parser.add_argument("--public-url", help="its URL or path as a browser sees it, if that differs")
    parser.add_argument("--token-secs", type=float, default=300, help="how long a page's token lasts")
    parser.add_argument("--word-secs", type=float, default=0.3, help="the time between two words")
    options = Handler.options = parser.parse_args()
    root_token = os.environ.get("TAILRACE_ROOT_TOKEN")
    if not root_token:
        parser.error("set TAILRACE_ROOT_TOKEN to the server's root token")
    Handler.tailrace = Tailrace(options.tailrace.rstrip("/"), root_token)
    try:
        Handler.tailrace.call("PUT", f"/basins/{BASIN}", {})
    except (OSError, HTTPException) as error:
        raise SystemExit(f"cannot use Tailrace at {options.tailrace}: {error}") from None
    with ThreadingHTTPServer(("127.0.0.1", options.port), Handler) as server:
        print(f"Serving the page on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
