"""The console in headless Chromium, from the files built into the handler."""

import base64
import json
import os
import re
import subprocess
from urllib.parse import quote, urlencode

import pytest
from harness import tables
from harness.processes import program
from playwright.sync_api import expect, sync_playwright

# 2025-03-01 12:00:00 UTC.
NOON_MS = 1_740_830_400_000
# Chromium is told that this is 127.0.0.1. Unlike localhost, it is an insecure origin.
PLAIN_HOST = "console.test"
MARKUP = "<img src=x onerror=alert(1)><b>bold"

pytestmark = pytest.mark.once_per_host
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    flags = [f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a pop-up, a breach of the policy or a request to another origin."""
    page, faults, origins = browser.new_page(), [], set()
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: origins.add(request.url.split("/")[2]))
    page.expose_function("reportViolation", lambda directive: faults.append(directive))
    page.add_init_script(
        "addEventListener('securitypolicyviolation', e => reportViolation(e.violatedDirective))"
    )
    page.faults = faults
    yield page
    page.context.close()
    assert faults == []
    assert len(origins) == 1, origins


class Basin:
    def __init__(self, server, name, **config):
        self.server, self.name = server, name
        config = {"create_stream_on_append": True} | config
        server.http.post("/v1/basins", json={"basin": name, "config": config}).raise_for_status()

    def call(self, method, stream, route="", headers=None, **options):
        headers = {"s2-basin": self.name} | (headers or {})
        return self.server.http.request(
            method, f"/v1/streams/{quote(stream, safe='')}{route}", headers=headers, **options
        )

    def append(self, stream, records, headers=None):
        self.call("POST", stream, "/records", headers, json={"records": records}).raise_for_status()

    def url(self, **place):
        return f"{self.server.url}/console#basins?{urlencode({'basin': self.name} | place)}"


@pytest.fixture
def basin(server, name):
    return Basin(server, name)


def rows(page):
    return page.locator(".rows summary")


def click(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def expect_records(page, first, last):
    expect(page.locator(".rows .seq")).to_have_text([str(seq) for seq in range(first, last + 1)])


def jump(page, place):
    page.get_by_label("Jump to").fill(place)
    page.keyboard.press("Enter")


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def create_table(server, name):
    client = server.aws("dynamodb")
    tables.create_table(client, name, {"id": "S"})
    return lambda **item: client.put_item(TableName=name, Item={"id": {"S": "one"}} | item)


def test_basins_and_streams_are_searched_and_paged(page, server, basin):
    names = [f"s/{number:02}" for number in range(53)]
    for name in names:
        basin.call("PUT", name, json={"retention_policy": {"age": 7200}}).raise_for_status()
    page.goto(server.url)
    page.get_by_label("Search basins").fill(basin.name)
    links = page.locator(".names a")
    expect(links).to_have_text([basin.name])
    links.click()
    expect(links).to_have_text(names[:50])
    click(page, "Next")
    expect(links).to_have_text(names[50:])
    click(page, "Previous")
    expect(links).to_have_text(names[:50])
    page.get_by_label("Search streams").fill("x")
    expect(page.get_by_text("No streams match")).to_be_visible()
    page.get_by_label("Search streams").fill("s/4")
    expect(links).to_have_text(names[40:50])
    links.last.click()
    expect(page.locator("h1")).to_have_text("s/49")
    expect(page.locator(".facts dd")).to_have_text(["2 hours", "client-prefer", "never", "express"])


def test_a_basin_a_stream_and_a_record_are_created(page, server, name):
    page.goto(f"{server.url}/console")
    click(page, "New basin")
    page.get_by_label("Name", exact=True).fill("short")
    click(page, "Create")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("8")
    page.get_by_label("Name", exact=True).fill(name)
    click(page, "Create")
    click(page, "New stream")
    page.get_by_label("Name", exact=True).fill("a/b c")
    page.get_by_label("Retention").fill("90 minutes")
    click(page, "Create")
    expect(page.get_by_role("heading", name="No records")).to_be_visible()
    click(page, "Append")
    page.get_by_label("Body").fill('{"id":12345678901234567890,"é":[]}')
    page.get_by_label("Headers").fill("kind: a: b")
    page.keyboard.press("Control+Enter")
    rows(page).click()
    assert page.locator(".details pre").text_content() == '{\n  "id": 12345678901234567890,\n  "é": []\n}'

    path, headers = "/v1/streams/a%2Fb%20c", {"s2-basin": name}
    assert server.http.get(path, headers=headers).json()["retention_policy"] == {"age": 5400}
    [record] = server.http.get(f"{path}/records?seq_num=0", headers=headers).json()["records"]
    assert (record["headers"], record["body"]) == ([["kind", "a: b"]], '{"id":12345678901234567890,"é":[]}')


def test_following_pauses_resumes_and_keeps_one_page(page, basin):
    basin.append("live", [{"body": "first"}])
    page.goto(basin.url(stream="live"))
    expect_records(page, 0, 0)
    basin.append("live", [{"body": "second"}])
    expect(page.locator(".rows .preview")).to_have_text(["first", "second"])
    click(page, "Pause")
    basin.append("live", [{"body": "more"}] * 500)
    expect(page.locator(".summary")).to_contain_text("500 newer")
    expect_records(page, 0, 1)
    click(page, "Follow")
    expect_records(page, 402, 501)
    basin.append("live", [{"body": "last"}] * 3)
    expect_records(page, 405, 504)
    click(page, "Older")
    expect_records(page, 305, 404)
    expect(page.get_by_role("status")).to_have_text("Paused")


def test_large_records_do_not_hide_the_newest(page, basin):
    for _ in range(5):
        basin.append("large", [{"body": "x" * 400_000}])
    page.goto(basin.url(stream="large"))
    expect(page.locator(".rows .seq").last).to_have_text("4")


def test_a_click_or_a_typed_time_jumps_to_the_first_record_at_or_after_it(page, basin):
    # One record every ten seconds from noon, so that number n is at 10n seconds.
    basin.append("timed", [{"timestamp": NOON_MS + 10_000 * n, "body": f"r{n}"} for n in range(300)])
    page.goto(basin.url(stream="timed"))
    expect(page.get_by_role("button", name=re.compile(": 6 records$"))).to_have_count(50)
    click(page, "2025-03-01 12:10: 6 records")
    expect_records(page, 60, 159)
    for place, first in [
        ("12:20", 120),
        ("2025-03-01 12:00:10.001", 2),
        ("2025-03-01T14:05:00+02:00", 30),
        ("#7", 7),
        ("2025-02-28", 0),
        (str(NOON_MS + 50_000), 5),
    ]:
        jump(page, place)
        expect_records(page, first, first + 99)
    page.reload()
    expect_records(page, 5, 104)

    click(page, "Commands")
    aws = page.get_by_label("Read with the AWS CLI")
    expect(aws).to_contain_text(f"--table-name s2.{basin.name}.timed")
    expect(aws).to_contain_text("AT_TIMESTAMP --timestamp 2025-03-01T12:00:50.000Z")
    curl = page.get_by_label("Read with curl").locator("pre").text_content()
    output = subprocess.check_output(curl, shell=True, env={"PATH": os.environ["PATH"]}, timeout=60)
    assert json.loads(output)["records"][0]["body"] == "r5"
    click(page, "Close")

    jump(page, "2025-02-30")
    expect(page.get_by_role("alert")).to_contain_text("Try 14:05")
    jump(page, "5m ago")
    expect(page.get_by_text("No records at or after")).to_be_visible()


def test_a_change_shows_what_differs(page, server, name):
    put = create_table(server, name)
    address = {"city": {"S": "Oslo"}, "zip": {"N": "150"}}
    put(address={"M": address}, gone={"BOOL": True}, tags={"SS": ["a", "b"]})
    page.goto(f"{server.url}/console#tables")
    page.get_by_label("Search tables").fill(name)
    page.keyboard.press("Enter")
    expect(rows(page)).to_contain_text(["INSERT"])
    put(address={"M": address | {"city": {"S": MARKUP}}}, added={"N": "1"}, tags={"SS": ["b", "a"]})
    expect(rows(page)).to_contain_text(["INSERT", "MODIFY"])
    rows(page).last.click()
    expect(page.locator(".diff tbody th")).to_have_text(
        ["added", "address.city", "address.zip", "gone", "id", "tags"]
    )
    expect(page.locator(".diff del")).to_have_text(['"Oslo"', "true"])
    expect(page.locator(".diff ins")).to_have_text(["1", f'"{MARKUP}"'])


@pytest.fixture
def long_token_server(start_server):
    """A secret longer than a SHA-256 block is hashed first."""
    return start_server(root_token="long-" * 20, region="eu-west-3")


def test_the_root_token_is_asked_for_and_signs_on_plain_http(long_token_server, page, name):
    server = long_token_server
    create_table(server, name)()
    page.goto(f"http://{PLAIN_HOST}:{server.port}/console#tables?table={name}")
    assert page.evaluate("crypto.subtle") is None
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("wrong, expired or revoked")
    sign_in(page, server.token)
    expect(rows(page)).to_contain_text(["INSERT"])
    page.reload()
    click(page, "Commands")
    expect(page.get_by_role("dialog")).to_contain_text("Bearer $TAILRACE_TOKEN")
    assert server.token not in page.content()
    click(page, "Close")
    click(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_token_that_may_only_read_opens_a_stream_by_name(page, secured_server, name):
    Basin(secured_server, name).append("mine", [{"body": "hello"}])
    scope = {"basins": {"exact": name}, "streams": {"exact": "mine"}, "ops": ["read"]}
    issued = secured_server.http.post("/v1/access-tokens", json={"id": name, "scope": scope})
    page.goto(f"{secured_server.url}/console")
    sign_in(page, issued.json()["access_token"])
    for noun, typed in [("basins", name), ("streams", "mine")]:
        expect(page.get_by_text(f"This token cannot list {noun}")).to_be_visible()
        page.get_by_label(f"Search {noun}").fill(typed)
        page.keyboard.press("Enter")
    expect(rows(page)).to_contain_text(["hello"])
    page.get_by_role("link", name="Tables").click()
    expect(page.get_by_text("Tables need the root token")).to_be_visible()
    secured_server.http.delete(f"/v1/access-tokens/{name}").raise_for_status()
    page.get_by_role("link", name="Basins").click()
    expect(page.get_by_text("no longer works")).to_be_visible()


def test_an_encrypted_stream_asks_for_its_key(page, server, name):
    right, wrong = (base64.b64encode(bytes([byte]) * 32).decode() for byte in (1, 2))
    basin = Basin(server, name, stream_cipher="aegis-256")
    basin.append("sealed", [{"body": "secret"}], {"s2-encryption-key": right})
    page.goto(basin.url(stream="sealed"))
    for key, outcome in [(wrong, "That key did not work"), (right, "secret")]:
        page.get_by_label("Encryption key").fill(key)
        click(page, "Unlock")
        expect(page.get_by_text(outcome)).to_be_visible()


def test_looking_never_creates_a_stream(page, server, name):
    basin = Basin(server, name, create_stream_on_read=True)
    page.goto(basin.url(stream="mistyped"))
    expect(page.get_by_text("No such stream")).to_be_visible()
    assert basin.call("GET", "mistyped").status_code == 404


def test_the_keyboard_alone_reaches_a_record(page, basin):
    basin.append("keys", [{"timestamp": NOON_MS + 10_000 * n, "body": f"r{n}"} for n in range(300)])
    page.goto(basin.url())

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("/", "k", "ArrowDown")
    expect(page.get_by_role("link", name="keys")).to_be_focused()
    press("Enter")
    expect_records(page, 200, 299)
    press("[")
    expect_records(page, 100, 199)
    press("Escape", "j", "ArrowUp", "Enter")
    expect(page.locator(".details pre")).to_have_text("r198")
    expect(page.get_by_role("button", name="Zoom out")).to_be_disabled()
    page.get_by_role("button", name="Zoom in").focus()
    press("Tab", "Home", "ArrowRight", "Enter")
    expect_records(page, 6, 105)
    press("+")
    expect(page.locator(".caption")).to_have_text("Records per 10 seconds, peak 1")
    press("t", "#", "9", "Enter", "Escape")
    expect_records(page, 9, 108)
    press("f")
    expect_records(page, 200, 299)
    press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Follow or pause")


def test_markup_is_text_and_binary_is_hex(page, basin):
    name = MARKUP + "'$(exit 1)"
    basin.append(name, [{"headers": [[MARKUP, MARKUP]], "body": MARKUP}, {"body": json.dumps([MARKUP])}])
    basin.append(name, [{"body": base64.b64encode(b"\xff\x00<b>").decode()}], {"s2-format": "base64"})
    page.goto(basin.url())
    page.get_by_role("link", name=name).click()
    expect(page.locator("h1")).to_have_text(name)
    for index in range(3):
        rows(page).nth(index).click()
    expect(page.locator(".headers :is(dt, dd)")).to_have_text([MARKUP, MARKUP])
    expect(page.locator(".details pre")).to_have_text(
        [MARKUP, f'[ "{MARKUP}" ]', "0000 ff 00 3c 62 3e ..<b>"]
    )
    click(page, "Commands")
    curl = page.get_by_label("Read with curl").locator("pre").text_content()
    output = subprocess.check_output(curl, shell=True, env={"PATH": os.environ["PATH"]}, timeout=60)
    assert json.loads(output)["records"][0]["body"] == MARKUP
    expect(page.locator("b, img:not(.brand img)")).to_have_count(0)

    # The policy would have stopped a slip, and the fixture would have heard of it.
    with page.expect_console_message():
        assert "TrustedHTML" in page.evaluate(
            "try { document.body.innerHTML = '<b>' } catch (e) { e.message }"
        )
    page.evaluate("new Promise(wake => setTimeout(wake))")
    assert page.faults.pop() == "require-trusted-types-for"
