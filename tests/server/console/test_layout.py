"""Every view fits a phone's width, and can be read in light and in dark."""

import json

import pytest
from harness.console import (
    Basin,
    Table,
    link,
    sign_in,
)
from harness.s2 import issue
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host


# The texts whose contrast with the nearest opaque background is below WCAG's 4.5.
FAINT_TEXTS = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (value) => (value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (element) => {
    const colour = channels(getComputedStyle(element).backgroundColor);
    return colour.length === 3 ? colour : behind(element.parentElement);
  };
  return [...document.body.querySelectorAll(":not([aria-disabled], option)")]
    .filter((each) => each.checkVisibility() && [...each.childNodes].some((node) => node.data?.trim()))
    .filter((each) => {
      const pair = [light(channels(getComputedStyle(each).color)), light(behind(each))];
      return Math.max(...pair) / Math.min(...pair) < 4.5;
    })
    .map((each) => each.textContent);
}"""
OVERFLOWING = """() => [...document.querySelectorAll("html, main, aside, dialog, .rows")]
  .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.localName)"""


def test_every_view_fits_320_pixels_in_light_and_dark(page, locked_server, name):
    server, long = locked_server, name + "-long" * 5
    basin, table = Basin(server, long), Table(server, long, {"id": "S", "line": "N"})
    basin.write(long, [{"headers": [["kind", long]], "body": json.dumps({long: long * 3})}])
    for n in range(2):
        table.put(long, line={"N": "1"}, note={"S": long * n})
    issue(server, {"basins": {"exact": long}, "ops": ["read"]}, id=long)
    mappings = server.aws("lambda")
    uuid = mappings.create_event_source_mapping(
        EventSourceArn=table.arn, FunctionName=long, StartingPosition="LATEST"
    )["UUID"]
    page.set_viewport_size({"width": 320, "height": 568})
    page.goto(link(server, "basins"))
    sign_in(page, server.token)
    for url, sign, opener in [
        (link(server, "basins"), ".names", "New basin"),
        (basin.url(), ".grid", "New stream"),
        (basin.url(stream=long, seq=0, open=0), ".details", "Commands"),
        (basin.url(stream=long, tab="search", find="long"), ".searching ~ * summary", "Delete stream"),
        (link(server, "tables"), ".command", "New table"),
        (table.url("tables"), ".grid", "Add item"),
        (table.url("tables", tab="partiql"), "textarea", None),
        (table.url("changes", seq=0, open=1), ".diff", None),
        (table.url("changes", tab="shards"), ".card", None),
        (table.url("changes", tab="history", key=long), ".shard", None),
        (link(server, "mappings", mapping=uuid), ".mapping", None),
        (link(server, "access"), ".grid", "Issue a token"),
    ]:
        page.goto(url)
        expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")
        expect(page.locator(sign).first).to_be_visible()
        if opener:
            page.get_by_role("button", name=opener, exact=True).press("Enter")
        assert page.evaluate(OVERFLOWING) == [], url
        for scheme in ["dark", "light"]:
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(FAINT_TEXTS) == [], (url, scheme)
    mappings.delete_event_source_mapping(UUID=uuid)
