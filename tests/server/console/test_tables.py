"""Making and deleting tables, working on their items, and PartiQL."""

import json
import re

import pytest
from harness import tables
from harness.console import MARKUP, Table, cells, click, confirm, dialog, expect_text, follow, link, press
from harness.processes import ROOT
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host


BIG = "12345678901234567890.123456789012345678"


def save(page, text):
    page.get_by_label("Item", exact=True).fill(text)
    press(page, "Control+Enter")


def test_a_table_is_created_and_deleted(page, server, name):
    page.goto(link(server, "tables"))
    click(page, "Create a table")
    for label, text in [("Name", name), ("Partition key", "customer"), ("Sort key", "id")]:
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("Sort key type").select_option("number")
    click(page, "Create")
    expect(page.locator(".heading dd")).to_have_text(
        ["customer (string)", "id (number)", "NEW_AND_OLD_IMAGES"]
    )
    expect_text(page, "No items yet")
    client = server.aws("dynamodb")
    assert client.describe_table(TableName=name)["Table"]["KeySchema"] == tables.key_schema("customer", "id")
    click(page, "Delete table")
    confirm(page, name, "Delete")
    with pytest.raises(client.exceptions.ResourceNotFoundException):
        client.describe_table(TableName=name)


def test_an_item_is_added_edited_and_deleted_with_every_value_exact(page, table):
    page.goto(table.url("tables"))
    expect_text(page, "No items yet")
    press(page, "a")
    for text, problem in [
        ('{"id": "a",\n "n": 1 2}', "Line 2: expected a comma or }, but found 2"),
        ('{"id": "a", "s": set(1, "b")}', "all strings, all numbers or all binary"),
        ('{"id": "a", "id": "b"}', '"id" is there twice'),
        ('{"id": 1}', "Type mismatch"),
    ]:
        save(page, text)
        expect(dialog(page).get_by_role("alert")).to_contain_text(problem)
    save(
        page,
        f'\ufeff{{"id": "{MARKUP}", "n": {BIG}, "ns": set(9007199254740993), "b": binary(/wA=),\r\n'
        ' "__proto__": {"l": [true, null, "1"]}, "gone": 1}\n\n',
    )
    expect(page.locator(".grid tbody")).to_contain_text(BIG)
    item = {
        "id": {"S": MARKUP},
        "n": {"N": BIG},
        "ns": {"NS": ["9007199254740993"]},
        "b": {"B": b"\xff\x00"},
        "__proto__": {"M": {"l": {"L": [{"BOOL": True}, {"NULL": True}, {"S": "1"}]}}},
    }
    assert table.items() == [item | {"gone": {"N": "1"}}]
    click(page, "Add item")
    save(page, json.dumps({"id": MARKUP}))
    expect(dialog(page)).to_contain_text("exists already")
    click(page, "Close")

    page.locator(".opener").press("Enter")
    text = page.get_by_label("Item", exact=True).input_value()
    save(page, text.replace("bold", "other"))
    expect(dialog(page)).to_contain_text("key cannot be changed")
    # Another writer's attribute is kept, and its change to one that is being edited is not overwritten.
    table.put(**item | {"id": MARKUP, "gone": {"N": "1"}, "n": {"N": "0"}})
    save(page, text.replace("678,", "679,"))
    expect(dialog(page)).to_contain_text("changed or deleted since you opened it")
    table.put(**item | {"id": MARKUP, "gone": {"N": "1"}, "theirs": {"N": "2"}})
    save(page, text.replace("678,", "679,").replace('"gone": 1,', ""))
    expect(page.locator(".grid tbody")).to_contain_text(BIG[:-1] + "9")
    expect(page.locator(".opener")).to_be_focused()
    assert table.items() == [item | {"n": {"N": BIG[:-1] + "9"}, "theirs": {"N": "2"}}]

    cells(page, 2).click()
    click(page, "Delete item")
    confirm(page, MARKUP, "Delete")
    expect_text(page, "No items yet")
    assert table.items() == []


def test_items_are_paged_and_queried_by_key_and_by_index(page, server, name):
    by_status = [tables.index("by-status", "status", projection="KEYS_ONLY")]
    table = Table(
        server, name, {"id": "S", "n": "N"}, indexed={"status": "S"}, GlobalSecondaryIndexes=by_status
    )
    for n in range(53):
        table.put("ann", n={"N": str(n)}, status={"S": "late" if n == 7 else "paid"}, note={"S": "whole"})
    page.goto(table.url("tables"))
    expect(cells(page, 2)).to_have_text([str(n) for n in range(50)])
    follow(page, "Next page")
    page.reload()
    expect(cells(page, 2)).to_have_text(["50", "51", "52"])

    page.get_by_label("id", exact=True).fill("ann")
    page.get_by_label("Comparison").select_option("between")
    page.get_by_label("n", exact=True).fill("9")
    page.get_by_label("And", exact=True).fill("eleven")
    page.get_by_label("Descending").check()
    click(page, "Query")
    expect_text(page, "is a number, and “eleven” is not")
    page.get_by_label("And", exact=True).fill("11")
    click(page, "Query")
    page.reload()
    expect(cells(page, 2)).to_have_text(["11", "10", "9"])

    page.get_by_label("Read from").select_option("by-status")
    page.get_by_label("status", exact=True).fill("late")
    press(page, "Enter")
    expect(cells(page, 2)).to_have_text(["7"])
    page.locator(".opener").click()
    expect(page.get_by_label("Item", exact=True)).to_have_value(re.compile('"note": "whole"'))


def test_partiql_reads_and_asks_before_it_destroys(page, table):
    def run(statement):
        page.get_by_label("Statement", exact=True).fill(statement.replace("TABLE", f'"{table.name}"'))
        press(page, "Control+Enter")

    page.goto(table.url("tables", tab="partiql"))
    run(f"INSERT INTO TABLE VALUE {{'id': 'a', 'n': {BIG}}}")
    expect(page.get_by_role("status")).to_contain_text("The statement ran")
    run("SELECT n FROM TABLE WHERE id = 'a'")
    expect(cells(page, 1)).to_have_text([BIG])
    page.reload()
    expect(cells(page, 1)).to_have_text([BIG])
    run("SELECT FROM")
    expect(page.get_by_role("alert")).to_contain_text("well formed")
    expect(page.locator(".grid")).to_have_count(0)

    run("DELETE FROM TABLE WHERE id = 'a'")
    click(page, "Close")
    # A link to a statement that writes only fills in the form.
    page.reload()
    expect(page.get_by_label("Statement", exact=True)).to_have_value(re.compile("^DELETE"))
    assert len(table.items()) == 1
    click(page, "Run")
    confirm(page, "WHERE id = 'a'", "Run")
    assert table.items() == []


def test_the_manuals_item_and_statement_work(page, table):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/console.md").read_text(), re.DOTALL))
    page.goto(table.url("tables"))
    click(page, "Add item")
    save(page, blocks["text"])
    expect(cells(page, 1)).to_have_text(['"ann"'])
    page.goto(
        table.url("tables", tab="partiql", statement=blocks["sql"].replace("orders", f'"{table.name}"'))
    )
    expect(cells(page, 2)).to_have_text(["12345678901234567890.5"])
