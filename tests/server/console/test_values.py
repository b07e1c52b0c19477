"""A record or a change shows what it holds: cuts are marked, differences are in view, text is text."""

import base64
import json
import re

import pytest
from harness.console import (
    MARKUP,
    expect_records,
    rows,
    run_command,
)
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host


def test_whatever_is_cut_is_marked_and_no_number_is_split(page, basin):
    amount = 1234567890123
    bodies = [json.dumps({"pad": "x" * n, "amount": amount}, indent=4) for n in range(165, 200)]
    bodies += ["x" * 195 + f" {amount}", json.dumps(["x" * 65_527, amount])]
    basin.write("s", [{"body": body} for body in bodies])
    basin.write("s", [{"body": base64.b64encode(b"\xff" * 49).decode()}], {"s2-format": "base64"})
    page.goto(basin.url(stream="s", seq=0, open=36))
    expect_records(page, 0, 37)
    previews = page.locator(".rows .preview").all_text_contents()
    assert previews[0].endswith(f'"amount": {amount}}}')
    for preview in previews:
        assert preview.endswith(("…", f"{amount}}}")), preview
        assert re.findall(r"\d+", preview) in ([], [str(amount)]), preview
    assert page.locator(".details pre").text_content().endswith('x",\n  …')


def open_change(page, table, before, after):
    table.put(**before)
    table.put(**after)
    page.goto(table.url("changes", seq=1, open=1))
    expect(page.locator(".diff")).to_be_visible()


def test_a_change_shows_what_differs_and_not_by_colour_alone(page, table):
    address = {"city": {"S": "Oslo"}, "zip": {"N": "150"}}
    before = {"address": {"M": address}, "gone": {"BOOL": True}, "tags": {"SS": ["a", "b"]}}
    moved = {"M": address | {"city": {"S": MARKUP}}}
    open_change(page, table, before, {"address": moved, "added": {"N": "1"}, "tags": {"SS": ["b", "a"]}})
    expect(page.locator(".diff tbody th")).to_have_text(
        ["+ added", "address.city", "address.zip", "− gone", "id", "tags"]
    )
    expect(page.locator(".diff del")).to_have_text(['"Oslo"', "true"])
    expect(page.locator(".diff ins")).to_have_text(["1", f'"{MARKUP}"'])
    expect(page.locator(".diff").get_by_text("absent")).to_have_count(2)
    expect(page.locator(".edit")).to_contain_text(["+ added", "address.city", "− gone"])


def test_the_smallest_difference_is_in_view(page, table):
    members = [f"member-{n}" for n in range(900)]
    pairs = {
        "a": ({"S": "Ann  Lee"}, {"S": "Ann Lee"}),
        "b": ({"S": "x" * 2400 + "old"}, {"S": "x" * 2400 + "new"}),
        "c": ({"SS": members}, {"SS": [*members, "zebra"]}),
        "d": ({"S": "paid"}, {"S": "pa\u200bid\u202e"}),
        "e": ({"S": "paid"}, {"S": "p\u0430id"}),
        "f": ({"S": "a b"}, {"S": "a\u00a0b"}),
    }
    open_change(page, table, *({name: pair[side] for name, pair in pairs.items()} for side in (0, 1)))
    assert page.locator(".diff del mark").all_text_contents() == ["␣", "old", "id", "a", "␣"]
    new = ["", "new", r"\u200bid\u202e", "\u0430", r"\u00a0"]
    assert page.locator(".diff ins mark").all_text_contents() == new
    expect(page.locator(".diff tr", has_text="+ c (member)").locator("ins")).to_have_text('"zebra"')
    expect(page.locator(".diff small")).to_contain_text(["U+0061", "U+0430"])
    expect(page.locator(".edit")).to_have_text(
        [
            'a "Ann ␣Lee" → "Ann Lee"',
            re.compile('…x+old" → …x+new"'),
            '+ c (member) "zebra"',
            re.compile("u200b"),
        ]
    )


def test_unseen_characters_are_named_in_records_and_names(page, basin):
    basin.write("a\u202eb", [{"body": "1\u200b2  3\n👩\u200d🔬"}])
    page.goto(basin.url(stream="a\u202eb"))
    expect(page.locator("h1, .names a")).to_have_text(["aU+202Eb"] * 2)
    assert page.locator(".rows .preview").inner_text() == "1U+200B2  3↵👩\u200d🔬"


def test_markup_is_text_and_binary_is_hex(page, basin):
    name = MARKUP + "'$(exit 1)"
    basin.write(name, [{"headers": [[MARKUP, MARKUP]], "body": MARKUP}, {"body": json.dumps([MARKUP])}])
    basin.write(name, [{"body": base64.b64encode(b"\xff\x00<b>").decode()}], {"s2-format": "base64"})
    page.goto(basin.url())
    page.locator(".grid").get_by_role("link", name=name).click()
    expect(page.locator("h1")).to_have_text(name)
    for index in range(3):
        rows(page).nth(index).click()
    expect(page.locator(".headers :is(dt, dd)")).to_have_text([MARKUP, MARKUP])
    expect(page.locator(".details pre")).to_have_text(
        [MARKUP, f'[ "{MARKUP}" ]', "0000 ff 00 3c 62 3e ..<b>"]
    )
    assert run_command(page, "Read with curl")[0]["records"][0]["body"] == MARKUP
    expect(page.locator("b, img:not(.brand img)")).to_have_count(0)

    # The policy would have stopped a slip, and the fixture would have heard of it.
    with page.expect_console_message():
        assert "TrustedHTML" in page.evaluate(
            "try { document.body.innerHTML = '<b>' } catch (e) { e.message }"
        )
    page.evaluate("new Promise(wake => setTimeout(wake))")
    assert page.faults.pop() == "require-trusted-types-for"
