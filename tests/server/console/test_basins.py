"""Finding, making and comparing basins and streams."""

import pytest
from harness.console import NOON_MS, Basin, cells, click, dialog, expect_text, rows
from harness.s2 import stream_path
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host


def test_basins_and_streams_are_searched_and_paged(page, server, basin):
    names = [f"s/{number:02}" for number in range(53)]
    for name in names:
        basin.request("PUT", stream_path(name), json={"retention_policy": {"age": 7200}}).raise_for_status()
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
    expect(page.locator(".heading dd")).to_have_text(["2 hours", "client-prefer", "never", "express"])


def test_a_basin_a_stream_and_a_record_are_created(page, server, name):
    page.goto(f"{server.url}/console")
    click(page, "New basin")
    page.get_by_label("Name", exact=True).fill("short")
    click(page, "Create")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("8")
    expect(dialog(page)).not_to_contain_text("column")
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


def test_looking_never_creates_a_stream(page, server, name):
    basin = Basin(server, name, create_stream_on_read=True)
    page.goto(basin.url(stream="mistyped"))
    expect(page.get_by_text("No such stream")).to_be_visible()
    assert basin.config("mistyped").status_code == 404


def test_the_list_finds_any_part_of_a_name_in_any_case_and_keeps_up(page, basin):
    for stream in ["EU/Orders", "audit", "orders"]:
        basin.create(stream)
    page.goto(basin.url())
    page.get_by_label("Search streams").fill("ord")
    expect(page.locator(".names a")).to_have_text(["orders", "EU/Orders"])
    page.keyboard.press("ArrowDown")
    expect(page.locator(".names a").first).to_be_focused()
    basin.create("records")
    basin.request("DELETE", stream_path("EU/Orders")).raise_for_status()
    expect(page.locator(".names a")).to_have_text(["orders", "records"])
    expect(page.locator(".names a").first).to_be_focused()


def test_streams_are_sorted_by_last_write_or_size(page, basin):
    page.goto(basin.url())
    expect_text(page, "No streams yet")
    for stream, later_ms, size in [("a", 0, 500), ("b", 9000, 1), ("c", 5000, 3000)]:
        basin.write(stream, [{"timestamp": NOON_MS + later_ms, "body": "x" * size}])
    basin.create("d")
    follow_order = {"Last write (UTC)": "bcad", "Size": "cabd", "Name": "abcd"}
    for title, order in follow_order.items():
        page.locator(".grid").get_by_role("link", name=title).click()
        expect(cells(page, 1)).to_have_text(list(order))
        expect(page.locator("[aria-sort] a")).to_be_focused()
    page.go_back()
    page.reload()
    expect(cells(page, 4)).to_have_text(["2.9 KiB", "508 B", "9 B", "0 B"])
    expect(cells(page, 2)).to_contain_text(["2025-03-01 12:00:05", "12:00:00", "12:00:09", "never"])
