"""Searching a stream, changing its retention, trimming it and deleting it."""

import base64

import pytest
from harness.console import (
    Basin,
    click,
    confirm,
    dialog,
    expect_records,
    expect_text,
    follow,
    press,
    rows,
)
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host


def test_a_search_shows_its_progress_stops_and_goes_on(page, basin):
    for batch in range(3):
        basin.write(
            "s", [{"body": "hay"}] * 998 + [{"body": f"a Needle {batch}"}, {"headers": [["needle", "1"]]}]
        )
    page.goto(basin.url(stream="s"))
    expect_records(page, 2900, 2999)
    held = []
    page.route("**/records?seq_num=1000&*", lambda route: held.append(route))
    press(page, "s")
    expect(page.get_by_label("Text to find")).to_be_focused()
    page.keyboard.type("NEEDLE\n")
    expect(page.get_by_role("status")).to_have_text("Searched 1,000 of 3,000 records · 2 found")
    click(page, "Stop")
    page.unroute_all(behavior="ignoreErrors")
    expect(page.get_by_role("status")).to_have_text("Stopped after 1,000 of 3,000 records · 2 found")
    click(page, "Continue")
    expect(page.get_by_role("status")).to_have_text("Searched all 3,000 records · 6 found")
    page.reload()
    expect(page.locator(".rows .seq")).to_have_text(["998", "999", "1998", "1999", "2998", "2999"])
    rows(page).nth(2).click()
    follow(page, "Show among the other records")
    expect_records(page, 1998, 2097)
    expect(page.locator(".details pre")).to_have_text("a Needle 1")

    page.goto(basin.url(stream="s", tab="search", find="hay"))
    expect(page.get_by_role("status")).to_have_text("Stopped after 100 of 3,000 records · 100 found")
    click(page, "Continue")
    expect_records(page, 0, 199)
    page.goto(basin.url(stream="s", tab="search", find="pin"))
    expect_text(page, "Nothing found")


def test_the_retention_is_changed(page, basin):
    basin.create("s")
    page.goto(basin.url(stream="s"))
    click(page, "Retention")
    page.get_by_label("Retention", exact=True).fill("soon")
    click(page, "Save")
    expect(dialog(page)).to_contain_text("Write the retention like")
    page.get_by_label("Retention", exact=True).fill("3 hours")
    click(page, "Save")
    expect(page.locator(".heading dd").first).to_have_text("3 hours")
    assert basin.config("s").json()["retention_policy"] == {"age": 10_800}


def test_trimming_and_deleting_ask_first(page, basin):
    basin.write_timed("orders", count=10)
    page.goto(basin.url(stream="orders"))
    for answer in ["Enter", None]:
        click(page, "Trim")
        page.get_by_label("First record to keep").fill("#4")
        click(page, "Next")
        expect(page.get_by_role("alertdialog")).to_contain_text("drops 4 records for good: #0 to #3")
        if answer:
            # Focus is on Close.
            press(page, answer)
            expect(dialog(page)).to_have_count(0)
            assert len(basin.bodies("orders")) == 10
    confirm(page, "“orders”", "Trim")
    expect_records(page, 4, 10)
    assert basin.bodies("orders")[0] == "r4"
    click(page, "Delete stream")
    confirm(page, "“orders”", "Delete")
    expect_text(page, "No streams yet")
    assert basin.config("orders").status_code in (404, 409)


def test_an_encrypted_stream_asks_for_its_key(page, server, name):
    right, wrong = (base64.b64encode(bytes([byte]) * 32).decode() for byte in (1, 2))
    basin = Basin(server, name, stream_cipher="aegis-256")
    basin.write("sealed", [{"body": "secret"}], {"s2-encryption-key": right})
    page.goto(basin.url(stream="sealed"))
    for key, outcome in [(wrong, "That key did not work"), (right, "secret")]:
        page.get_by_label("Encryption key").fill(key)
        click(page, "Unlock")
        expect(page.get_by_text(outcome)).to_be_visible()
    follow(page, "Search")
    page.get_by_label("Text to find").fill("secret")
    click(page, "Search")
    expect_records(page, 0, 0)
    follow(page, name)
    follow(page, "sealed")
    expect(page.get_by_label("Encryption key")).to_be_visible()
