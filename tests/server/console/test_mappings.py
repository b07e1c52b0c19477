"""The state, lag and last error of event source mappings, and pausing one."""

import pytest
from harness.console import MARKUP, Table, expect_text, follow, link, press
from harness.functions import deliver_until
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host


def test_a_mapping_shows_how_it_fares_and_is_paused_and_resumed(page, lab, functions, name):
    def fail(_records):
        raise ValueError(MARKUP)

    table, mappings = Table(lab, name), lab.aws("lambda")
    functions.behaviour[name] = fail
    uuid = mappings.create_event_source_mapping(
        EventSourceArn=table.arn, FunctionName=name, StartingPosition="TRIM_HORIZON"
    )["UUID"]
    table.put()
    deliver_until(lab, lambda: functions.batches[name], "an attempt")
    lab.advance_clock(600_000)
    page.goto(link(lab, "mappings"))
    card = page.get_by_role("region", name=name)
    expect(card.locator(".state")).to_have_text("Failing")
    expect(card.locator(".error")).to_contain_text(MARKUP)
    expect(card.locator("dd").first).to_have_text("10 minutes")

    card.get_by_role("button", name="Pause").press("Enter")
    expect(card.locator(".state")).to_have_text("Paused")
    assert mappings.get_event_source_mapping(UUID=uuid)["State"] == "Disabled"
    del functions.behaviour[name]
    lab.advance_clock(60_000)
    press(page, "Enter")
    expect(card.get_by_role("button", name="Pause")).to_be_focused()
    deliver_until(
        lab, lambda: mappings.get_event_source_mapping(UUID=uuid)["LastProcessingResult"] == "OK", "delivery"
    )
    card.get_by_role("link").last.click()
    expect_text(page, uuid)
    expect(card.locator(".state")).to_have_text("Enabled")
    expect(card.locator("dd").first).to_have_text("none")
    mappings.delete_event_source_mapping(UUID=uuid)
    page.reload()
    expect_text(page, "No such mapping")
    follow(page, "Mappings")
    expect_text(page, "No mappings yet")
