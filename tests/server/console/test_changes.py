"""A table's changes across its shards, closed streams, lineage, test mode, and the history of a key."""

import re

import pytest
from harness.console import (
    Table,
    click,
    confirm,
    expect_records,
    expect_text,
    follow,
    jump,
    link,
    press,
    rows,
    run_command,
)
from harness.processes import program
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host


def expect_counters(page, counters):
    expect(page.locator(".rows .edit")).to_have_text([re.compile(rf"[ →]{n}$") for n in counters])


def shown_counters(page):
    return [int(text.split()[-1]) for text in page.locator(".rows .edit").all_text_contents()]


def write(table, counters):
    """Each change has a millisecond of its own."""
    for n in counters:
        table.put(f"key-{n % 8}", n={"N": str(n)})
        table.server.advance_clock(2)


def test_all_shards_are_in_one_view_in_order(page, lab, name):
    table = Table(lab, name)
    page.goto(table.url("changes"))
    expect_text(page, "No changes")
    write(table, range(8))
    expect_counters(page, range(8))
    assert {label[0] for label in page.locator(".rows .seq").all_text_contents()} == {"0", "1"}
    table.cut("split")
    write(table, range(8, 130))
    expect_counters(page, range(30, 130))
    click(page, "Older")
    expect_counters(page, range(30))
    click(page, "Newer")
    expect_counters(page, range(30, 130))
    page.reload()
    expect_counters(page, range(30, 130))
    jump(page, "#3")
    expect_text(page, "jump to a time")


def test_the_aws_command_reads_every_shard_from_the_place_in_view(page, lab, name):
    program("aws")
    table = Table(lab, name)
    write(table, range(8))
    table.cut("roll")
    write(table, range(8, 24))
    page.goto(table.url("changes", seq="0.0"))
    expect_counters(page, range(24))
    rows(page).nth(9).evaluate(
        "row => { row.closest('.rows').style.maxHeight = '99px'; row.scrollIntoView() }"
    )
    answers = run_command(page, "Read with the AWS CLI")
    images = [record["dynamodb"]["NewImage"] for answer in answers for record in answer["Records"]]
    assert sorted(int(image["n"]["N"]) for image in images) == list(range(9, 24))


def test_a_stream_that_closes_says_why_and_stays_readable(page, table):
    table.put(n={"N": "1"})
    page.goto(link(table.server, "changes"))
    page.get_by_label("Search tables").fill(table.name)
    press(page, "Enter")
    expect(page.get_by_role("status")).to_have_text("Live")
    table.set_stream(False)
    expect_text(page, "closed: it was turned off")
    expect(page.get_by_role("status")).to_have_text("Closed")
    expect_counters(page, [1])
    # The Streams API has only the second.
    expect(page.locator(".rows .time")).to_have_text(re.compile(r":\d\d$"))

    click(page, "Start a new stream")
    click(page, "Turn on")
    expect_text(page, "No changes")
    table.put(n={"N": "2"})
    expect_counters(page, [2])
    table.client.delete_table(TableName=table.name)
    expect_text(page, "closed: its table was deleted")
    expect_counters(page, [2])
    picker = page.get_by_label("Stream", exact=True)
    picker.focus()
    picker.select_option(index=1)
    expect_counters(page, [1])
    expect(picker).to_be_focused()


def test_every_tab_notices_that_its_stream_was_replaced(page, table):
    page.goto(table.url("changes", tab="shards"))
    expect_text(page, "1 shard, 1 open")
    table.set_stream(False)
    table.set_stream(True)
    expect_text(page, "closed: it was turned off")
    expect(page.get_by_label("Stream", exact=True).locator("option")).to_have_count(2)


def test_a_feed_that_ends_gives_the_true_reason(page, table):
    table.put()
    page.goto(link(table.server, "basins", basin="dynamodb-streams", stream=table.name))
    expect_records(page, 0, 0)
    table.set_stream(False)
    expect_text(page, "It was turned off, or the table was deleted")


def test_a_closed_stream_is_paged_across_its_splits_and_rolls(page, lab, name):
    table = Table(lab, name)
    for step, action in enumerate(["roll", "split", "split"]):
        write(table, range(40 * step, 40 * step + 40))
        table.cut(action)
    write(table, range(120, 130))
    page.goto(table.url("changes"))
    click(page, "Turn off")
    confirm(page, name, "Turn off")
    expect(page.get_by_role("status")).to_have_text("Closed")
    expect(page.locator(".summary")).to_contain_text("130 records")
    expect(rows(page)).to_have_count(100)
    newest = shown_counters(page)
    click(page, "Older")
    expect(rows(page)).to_have_count(30)
    counters = shown_counters(page) + newest
    assert sorted(counters) == list(range(130))
    for key in range(8):
        assert [n for n in counters if n % 8 == key] == list(range(key, 130, 8))


def test_lineage_is_drawn_and_test_mode_acts_on_it(page, lab, name):
    table = Table(lab, name)
    page.goto(table.url("changes", tab="shards"))
    expect_text(page, "2 shards, 2 open")
    page.get_by_role("button", name="Roll").press("Enter")
    expect_text(page, "4 shards, 2 open")
    expect(page.get_by_role("button", name="Roll")).to_be_focused()
    click(page, "Split")
    expect_text(page, "8 shards, 4 open")
    streams = lab.aws("dynamodbstreams")
    shards = streams.describe_stream(StreamArn=table.arn)["StreamDescription"]["Shards"]
    drawn = page.locator(".card").evaluate_all(
        "all => all.map(card => [card.title, card.closest('ul').previousElementSibling?.title])"
    )
    assert dict(drawn) == {shard["ShardId"]: shard.get("ParentShardId") for shard in shards}

    click(page, "Move the clock")
    confirm(page, "expire for good", "Move")
    expect_text(page, "12 shards, 4 open")
    click(page, "Add a fault")
    page.get_by_label("Times").fill("2")
    click(page, "Add")
    start = {"StreamArn": table.arn, "ShardId": shards[0]["ShardId"], "ShardIteratorType": "TRIM_HORIZON"}
    expect(page.get_by_label("Pending faults")).to_have_text(f"throttle on GetRecords of {name}, 2 times")
    with pytest.raises(streams.exceptions.LimitExceededException):
        streams.get_records(ShardIterator=streams.get_shard_iterator(**start)["ShardIterator"])
    click(page, "Clear all faults")
    expect(page.get_by_label("Pending faults")).to_have_count(0)
    assert lab.http.get("/_tailrace/faults").json() == {"faults": []}


def test_without_test_mode_the_lineage_says_how_to_get_it(page, table):
    page.goto(table.url("changes", tab="shards"))
    expect(page.locator(".card")).to_have_count(1)
    expect(page.get_by_label("Test mode")).to_contain_text("--test-mode")


def test_the_history_of_a_key_follows_it_across_shards(page, lab, name):
    table = Table(lab, name, {"id": "S", "line": "N"})
    for n, action in enumerate(["split", "roll", "split", "roll"]):
        for key, line in [("ann", "1.5"), ("ann", "2"), ("bob", "1.5"), ("cy", "1.5")]:
            table.put(key, line={"N": line}, n={"N": str(n)})
        table.cut(action)
    streams, homes = lab.aws("dynamodbstreams"), []
    for shard in streams.describe_stream(StreamArn=table.arn)["StreamDescription"]["Shards"]:
        start = {"StreamArn": table.arn, "ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"}
        records = streams.get_records(ShardIterator=streams.get_shard_iterator(**start)["ShardIterator"])
        if any(record["dynamodb"]["Keys"]["id"] == {"S": "ann"} for record in records["Records"]):
            homes.append("…" + shard["ShardId"][-14:])

    page.goto(table.url("changes"))
    rows(page).filter(has_text='"ann"').filter(has_text="1.5").first.click()
    follow(page, "History of this key")
    expect(page.locator(".shard")).to_have_text(homes)
    expect_counters(page, range(4))
    table.client.delete_table(TableName=name)
    expect_text(page, "its table was deleted")
    page.get_by_label("line", exact=True).fill("15e-1")
    click(page, "Show history")
    expect(page).to_have_url(re.compile("sort=15e-1"))
    page.reload()
    expect(page.locator(".shard")).to_have_text(homes)
    page.get_by_label("line", exact=True).fill("")
    click(page, "Show history")
    expect_counters(page, [0, 0, 1, 1, 2, 2, 3, 3])
