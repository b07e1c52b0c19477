"""What the console says while the server is away or the stream changes under it, and afterwards."""

import os
import signal

import pytest
from harness.console import (
    NOON_MS,
    Basin,
    click,
    dialog,
    expect_records,
    expect_text,
    jump,
    link,
    rows,
    sign_in,
)
from harness.s2 import issue, stream_path
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host


def test_a_frozen_server_is_not_live(page, lab, name):
    basin = Basin(lab, name)
    basin.write_timed("s", count=1)
    page.clock.install()
    page.goto(basin.url(stream="s"))
    expect(page.get_by_role("status")).to_have_text("Live")
    os.killpg(lab.process.pid, signal.SIGSTOP)
    try:
        page.clock.run_for(1000)
        page.wait_for_timeout(500)
        page.clock.run_for(40_000)
        expect(page.get_by_role("status")).to_have_text("Reconnecting")
        expect_text(page, "did not answer within 15 seconds")
        expect(page.locator("aside")).to_contain_text("This is how things were at")
    finally:
        os.killpg(lab.process.pid, signal.SIGCONT)
    expect(page.get_by_role("status")).to_have_text("Live")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_move_during_an_outage_is_made_afterwards(page, basin):
    basin.write_timed("s")
    page.goto(basin.url(stream="s", seq=7))
    expect_records(page, 7, 106)
    page.context.set_offline(True)
    click(page, "Follow")
    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    expect_records(page, 7, 106)
    basin.write("s", [{"body": "meanwhile"}])
    page.context.set_offline(False)
    expect_records(page, 201, 300)
    expect(page.get_by_role("status")).to_have_text("Live")
    expect(page.locator("main").get_by_role("alert")).to_have_count(0)


def test_a_view_that_could_not_load_does_so_once_it_can(page, table):
    page.goto(link(table.server, "tables"))
    expect_text(page, "Pick a table")
    page.context.set_offline(True)
    page.goto(table.url("tables"))
    expect_text(page, "The server did not answer")
    page.context.set_offline(False)
    expect_text(page, "No items yet")


def test_a_place_past_the_tail_fills_when_records_reach_it(page, basin):
    basin.write_timed("s", count=2)
    page.goto(basin.url(stream="s"))
    jump(page, "#4")
    expect_text(page, "No records at or after #4")
    basin.write("s", [{"body": "later"}] * 4)
    expect_records(page, 4, 5)
    expect(page.locator(".rows .notice")).to_have_count(0)


def test_expired_records_leave_the_view_and_the_others_stay(page, lab, name):
    basin = Basin(lab, name)
    basin.create("s")
    for age in [100, 10_000, 1000]:
        patch = {"retention_policy": {"age": age}}
        basin.request("PATCH", stream_path("s"), json=patch).raise_for_status()
        basin.write("s", [{"body": "x"}] * 3)
    page.clock.install()
    page.goto(basin.url(stream="s", seq=1, open=4))
    expect_records(page, 1, 8)
    lab.advance_clock(200_000)
    expect_records(page, 3, 8)
    expect_text(page, "The records before #3 have expired")
    # The newest expire before the older ones that had a longer retention.
    lab.advance_clock(2_000_000)
    page.clock.set_system_time(page.evaluate("Date.now() / 1000 + 60"))
    expect_records(page, 3, 5)
    expect(page.locator("details[open] .seq")).to_have_text("4")


@pytest.mark.parametrize("may_list", [True, False])
def test_a_stream_that_was_made_again_is_not_taken_for_the_old(page, secured_server, name, may_list):
    basin = Basin(secured_server, name)
    basin.write_timed("s", count=2)
    ops = ["read", "get-stream-config", *["list-streams"] * may_list]
    page.goto(basin.url(stream="s"))
    sign_in(page, issue(secured_server, {"basins": {"exact": name}, "streams": {"prefix": ""}, "ops": ops}))
    expect_records(page, 0, 1)
    page.route("**/v1/**", lambda route: route.abort())
    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    basin.delete("s")
    # Only a list tells the streams apart if they start with the same records.
    basin.write_timed("s", count=5, first_ms=NOON_MS + (not may_list))
    page.unroute("**/v1/**")
    expect_text(page, "This stream was deleted and created again")
    expect(rows(page)).to_have_count(0)
    click(page, "Open the new stream")
    expect_records(page, 0, 4)


def lose_one_reply(page, path, is_delivered=True):
    def lose(route):
        if is_delivered:
            route.fetch()
        route.abort()

    page.route(lambda url: url.rstrip("?").endswith(path), lose, times=1)


@pytest.mark.parametrize("is_delivered", [True, False])
def test_an_append_whose_reply_was_lost_is_written_once(page, basin, is_delivered):
    basin.create("s")
    page.goto(basin.url(stream="s"))
    click(page, "Append")
    page.get_by_label("Body").fill("mine")
    lose_one_reply(page, "/records", is_delivered)
    click(dialog(page), "Append")
    expect(dialog(page)).to_contain_text("may have been written")
    basin.write("s", [{"body": "another's"}])
    click(dialog(page), "Append")
    expect(dialog(page)).to_have_count(0)
    assert sorted(basin.bodies("s")) == ["another's", "mine"]


def test_any_other_write_whose_reply_was_lost_warns(page, table):
    page.goto(table.url("tables"))
    click(page, "Add an item")
    page.get_by_label("Item", exact=True).fill('{"id": "a"}')
    page.route(f"{table.server.url}/", lambda route: route.abort())
    click(page, "Save")
    expect(page.get_by_text("This may have been done all the same")).to_be_visible()
