"""The page in Chromium: straight from the server, behind nginx, and as docs/browser.md sets it up."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from harness.browser import chromium_page
from harness.machine import free_port
from harness.nginx import Nginx, edited, is_listening, nginx_program
from harness.processes import ROOT, TAILRACE, clean_environment, wait_until
from harness.s2 import bearer, stream_path
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host

HERE = Path(__file__).parent
# The answer repeats these words, which take long enough for anything to happen in their midst.
LONG = " ".join(str(n) for n in range(520))


@pytest.fixture
def server(start_server):
    return start_server(root_token="a-root-token", base_path="/tailrace")


@pytest.fixture
def page():
    with chromium_page() as page:
        page.reads = []
        page.on("request", lambda request: "/records?" in request.url and page.reads.append(request))
        yield page


@contextlib.contextmanager
def backend(server, *flags):
    port = free_port()
    command = [sys.executable, HERE / "app.py", "--port", str(port), "--tailrace", server.url, *flags]
    environment = clean_environment() | {"TAILRACE_ROOT_TOKEN": server.token}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"Serving")
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def ask(page, url, question):
    page.goto(url)
    page.get_by_label("Question").fill(question)
    page.keyboard.press("Enter")


def expect_more(page, least=0):
    """Waits for new words. All must be there once each and in order. Returns how many there are."""
    answer = page.locator("#answer")
    least = max(least, len(answer.text_content().split())) + 3
    expect(answer).to_have_text(re.compile(rf"^(\S+ ){{{least}}}"))
    words = answer.text_content().split()
    assert words == f"You asked: {LONG}".split()[: len(words)]
    return len(words)


def reload_and_restart(page, server):
    shown = expect_more(page)
    page.reload()
    expect_more(page, shown)
    for how in [signal.SIGTERM, signal.SIGKILL]:
        server.stop(how)
        expect(page.get_by_role("status")).to_have_text("Reconnecting")
        # Time for the browser to try in vain.
        page.wait_for_timeout(4000)
        server.start()
        expect_more(page)


def token_of(request):
    return parse_qs(urlsplit(request.url).query)["access_token"][0]


def test_the_browser_itself_resumes_after_a_restart(page, server):
    with backend(server) as url:
        ask(page, url, LONG)
        reload_and_restart(page, server)
    # One EventSource before the reload and one after it, which only Last-Event-ID kept from starting over.
    assert len({read.url for read in page.reads}) == 2
    assert all("seq_num=0" in read.url for read in page.reads)


def test_behind_nginx_the_page_resumes_and_no_token_is_logged(page, server, tmp_path):
    with backend(server, "--public-url", "/tailrace") as url:

        def config(port):
            changes = {":8443": f":{port}", "http://127.0.0.1:8000": url, ":3000": f":{server.port}"}
            return edited((HERE / "nginx.conf").read_text(), changes)

        with Nginx(tmp_path, config) as nginx:
            ask(page, nginx.url, LONG)
            reload_and_restart(page, server)
    logs = nginx.logs() + server.log.read_text()
    assert '/records" 502' in logs
    assert not [read for read in page.reads if token_of(read) in logs]


def test_a_token_reads_one_stream_and_is_replaced_when_it_expires(page, server):
    with backend(server, "--token-secs", "6") as url:
        ask(page, url, LONG)
        expect_more(page)
        first = page.reads[0]
        path, headers = urlsplit(first.url).path, bearer(token_of(first)) | {"s2-basin": "browser-example"}
        assert server.http.post(path, headers=headers, json={"records": [{}]}).status_code in (401, 403)
        scope = server.http.get("/v1/access-tokens", params={"prefix": "page-"}).json()["access_tokens"][0][
            "scope"
        ]
        assert (scope["ops"], stream_path(scope["streams"]["exact"], "/records")) == (["read"], path)

        wait_until(
            lambda: page.wait_for_timeout(100) or token_of(page.reads[-1]) != token_of(first), "a new token"
        )
        assert server.http.get(path, headers=headers).status_code == 401
        expect_more(page)

        # Another user, with the same link.
        page.context.clear_cookies()
        page.reload()
        expect(page.get_by_role("status")).to_have_text("There is no such answer")


def test_the_guide_leads_to_a_whole_answer_over_tls(page, tmp_path):
    ports = {port: str(free_port()) for port in ["3000", "8000", "8443"]}

    def moved(text):
        return re.sub("|".join(ports), lambda port: ports[port[0]], text)

    guide = (ROOT / "docs/browser.md").read_text()
    *steps, stop = re.findall(r"^```sh\n(.*?)^```", moved(guide), re.DOTALL | re.MULTILINE)
    (tmp_path / "examples/browser").mkdir(parents=True)
    for name in ["app.py", "index.html", "page.js", "nginx.conf"]:
        (tmp_path / "examples/browser" / name).write_text(moved((HERE / name).read_text()))
    (tmp_path / "target/release").mkdir(parents=True)
    (tmp_path / "target/release/tailrace").symlink_to(TAILRACE)
    path = f"{Path(sys.executable).parent}:{Path(nginx_program()).parent}:{os.environ['PATH']}"
    script = "".join(steps) + "echo READY; read -r\n" + stop
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(
        ["bash", "-euc", script], cwd=tmp_path, env=clean_environment() | {"PATH": path}, **pipes
    ) as shell:
        try:
            assert "READY\n" in iter(shell.stdout.readline, "")
            wait_until(lambda: all(is_listening(int(port)) for port in ports.values()), "all three to start")
            ask(page, moved(re.search(r"<(https://.*?)>", guide)[1]), "<b>why</b>?")
            expect(page.get_by_role("status")).to_have_text("Done", timeout=120_000)
            expect(page.locator("#answer")).to_have_text(
                re.compile(r"^You asked: <b>why</b>\? Each .* another\. $")
            )
            shell.communicate("\n", timeout=60)
            assert shell.returncode == 0
            wait_until(
                lambda: not any(is_listening(int(port)) for port in ports.values()), "all three to stop"
            )
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
