"""The state, lag and last error of event source mappings, and pausing one."""

import pytest
from harness.console import MARKUP, Basin, Table, expect_text, follow, link, press, run_shown
from harness.functions import deliver_until
from harness.processes import program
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


def test_the_commands_of_the_empty_views_make_a_table_and_a_mapping(page, lab):
    program("aws")
    page.goto(link(lab, "tables"))
    run_shown(page, "Or with the AWS CLI")
    page.goto(link(lab, "mappings"))
    [mapping] = run_shown(page, "Create a mapping with the AWS CLI")
    follow(page, "orders")
    expect_text(page, "No changes")
    lab.aws("lambda").delete_event_source_mapping(UUID=mapping["UUID"])


def test_a_mapping_of_an_s2_stream_links_to_it(page, lab, name):
    Basin(lab, name).write("é/a.b", [{"body": "hello"}])
    [stream] = lab.aws("dynamodbstreams").list_streams(TableName=f"s2.{name}._C3_A9.a_2Eb")["Streams"]
    mappings = lab.aws("lambda")
    uuid = mappings.create_event_source_mapping(
        EventSourceArn=stream["StreamArn"], FunctionName=name, StartingPosition="LATEST"
    )["UUID"]
    page.goto(link(lab, "mappings"))
    follow(page, f"{name}/é/a.b")
    expect_text(page, "hello")
    mappings.delete_event_source_mapping(UUID=uuid)
