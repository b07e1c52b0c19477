"""Following a stream, moving through it, and linking to a place in it."""

import re

import pytest
from harness.console import (
    NOON_MS,
    click,
    dialog,
    expect_records,
    expect_text,
    jump,
    press,
    rows,
    run_command,
)
from harness.processes import program
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host


def test_following_pauses_resumes_and_keeps_one_page(page, basin):
    basin.write("live", [{"body": "first"}])
    page.goto(basin.url(stream="live"))
    expect_records(page, 0, 0)
    basin.write("live", [{"body": "second"}])
    expect(page.locator(".rows .preview")).to_have_text(["first", "second"])
    click(page, "Pause")
    basin.write("live", [{"body": "more"}] * 500)
    expect(page.locator(".summary")).to_contain_text("500 newer")
    expect_records(page, 0, 1)
    click(page, "Follow")
    expect_records(page, 402, 501)
    basin.write("live", [{"body": "last"}] * 3)
    expect_records(page, 405, 504)
    click(page, "Older")
    expect_records(page, 305, 404)
    expect(page.get_by_role("status")).to_have_text("Paused")


def test_large_records_do_not_hide_the_newest(page, basin):
    for _ in range(5):
        basin.write("large", [{"body": "x" * 400_000}])
    page.goto(basin.url(stream="large"))
    expect(page.locator(".rows .seq").last).to_have_text("4")


def test_a_click_or_a_typed_time_jumps_to_the_first_record_at_or_after_it(page, basin):
    basin.write_timed("timed")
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
    click(page, "Close")
    assert run_command(page, "Read with curl")[0]["records"][0]["body"] == "r5"

    jump(page, "2025-02-30")
    expect(page.get_by_role("alert")).to_contain_text("Try 14:05")
    jump(page, "5m ago")
    expect(page.get_by_text("No records at or after")).to_be_visible()


def test_a_time_of_day_is_on_the_day_in_view_and_seconds_are_recognised(page, basin):
    # Two records an hour from noon. The page of a hundred starts two days before the rows in view.
    basin.write_timed("days", count=120, step_ms=1_800_000)
    page.goto(basin.url(stream="days"))
    expect_records(page, 20, 119)
    jump(page, "20:30")
    expect(rows(page).first).to_contain_text("2025-03-03 20:30")
    jump(page, "2025-03-01 22:00")
    expect_records(page, 20, 119)
    jump(page, "01:00")
    expect(rows(page).first).to_contain_text("2025-03-02 01:00")
    jump(page, str(NOON_MS // 1000 + 3600))
    expect_records(page, 2, 101)
    expect_text(page, "was read as seconds since 1970: 2025-03-01 13:00")

    click(page, "Append")
    page.get_by_label("Timestamp", exact=True).fill(str(NOON_MS // 1000))
    click(dialog(page), "Append")
    expect(dialog(page)).to_contain_text(f"That looks like seconds. Write {NOON_MS}")
    assert basin.tail("days") == 120


def test_the_url_holds_the_place_in_view_and_back_undoes_a_jump(page, basin):
    basin.write_timed("s")
    page.goto(basin.url(stream="s"))
    expect_records(page, 200, 299)
    click(page, "Pause")
    expect(page).to_have_url(re.compile(r"seq=2[89]\d$"))
    rows(page).nth(30).evaluate("row => row.scrollIntoView()")
    expect(page).to_have_url(re.compile(r"seq=230$"))
    rows(page).nth(33).click()
    expect(page).to_have_url(re.compile(r"seq=230&open=233$"))

    other = page.context.new_page()
    other.goto(page.url)
    expect_records(other, 230, 299)
    expect(other.locator(".details pre")).to_have_text("r233")
    expect(other.get_by_role("status")).to_have_text("Paused")
    other.close()

    jump(page, "#7")
    expect_records(page, 7, 106)
    click(page, "Follow")
    expect_records(page, 200, 299)
    page.go_back()
    expect_records(page, 7, 106)
    page.go_back()
    expect_records(page, 230, 299)
    expect(page.locator(".details pre")).to_have_text("r233")


def test_the_aws_command_starts_at_the_record_where_timestamps_are_equal(page, basin):
    program("aws")
    basin.write_timed("same", step_ms=0)
    page.goto(basin.url(stream="same", seq=120))
    expect_records(page, 120, 219)
    [answer] = run_command(page, "Read with the AWS CLI")
    assert answer["Records"][0]["dynamodb"]["NewImage"]["body"] == {"S": "r120"}


def test_the_keyboard_alone_reaches_a_record(page, basin):
    basin.write_timed("keys")
    page.goto(basin.url())

    press(page, "/", "k", "ArrowDown")
    expect(page.locator(".names a")).to_be_focused()
    press(page, "Enter")
    expect_records(page, 200, 299)
    press(page, "[")
    expect_records(page, 100, 199)
    press(page, "Escape", "j", "ArrowUp", "Enter")
    expect(page.locator(".details pre")).to_have_text("r198")
    expect(page.get_by_role("button", name="Zoom out")).to_be_disabled()
    page.get_by_role("button", name="Zoom in").focus()
    press(page, "Tab", "Home", "ArrowRight", "Enter")
    expect_records(page, 6, 105)
    press(page, "+")
    expect(page.locator(".caption")).to_have_text("Records per 10 seconds, peak 1")
    press(page, "t", "#", "9", "Enter", "Escape")
    expect_records(page, 9, 108)
    press(page, "f")
    expect_records(page, 200, 299)
    press(page, "?")
    expect(page.get_by_role("dialog")).to_contain_text("Follow or pause")


def test_focus_is_kept_when_the_rows_under_it_change(page, basin):
    basin.write_timed("s", count=150)
    page.goto(basin.url(stream="s"))
    expect_records(page, 50, 149)
    press(page, "j", "[")
    expect_records(page, 0, 49)
    expect(rows(page).last).to_be_focused()
    press(page, "f")
    expect_records(page, 50, 149)
    expect(page.get_by_role("button", name="Pause")).to_be_focused()
    older = page.get_by_role("button", name="Older")
    older.press("Enter")
    expect(older).to_be_disabled()
    expect(older).to_be_focused()
