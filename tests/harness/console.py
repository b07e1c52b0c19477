"""Short ways to drive the console in a page, and to give it something to show."""

import json
import subprocess
from urllib.parse import urlencode

from playwright.sync_api import expect

from . import s2, tables
from .processes import clean_environment

# 2025-03-01 12:00:00 UTC.
NOON_MS = 1_740_830_400_000
MARKUP = "<img src=x onerror=alert(1)><b>bold"
# Chromium is told that this is 127.0.0.1. Unlike localhost, it is an insecure origin.
PLAIN_HOST = "console.test"


def link(server, section, **members):
    return f"{server.url}/console#{section}?{urlencode(members)}"


class Basin(s2.Basin):
    def __init__(self, server, name, **config):
        super().__init__(server, name, **{"create_stream_on_append": True} | config)
        self.server = server

    def write(self, stream, records, headers=None):
        path = s2.stream_path(stream, "/records")
        self.request("POST", path, headers, json={"records": records}).raise_for_status()

    def write_timed(self, stream, count=300, step_ms=10_000, first_ms=NOON_MS):
        """By default record `r<n>` is 10n seconds after noon."""
        self.write(stream, [{"timestamp": first_ms + step_ms * n, "body": f"r{n}"} for n in range(count)])

    def delete(self, stream):
        self.request("DELETE", s2.stream_path(stream)).raise_for_status()
        self.server.sweep()

    def url(self, **place):
        return link(self.server, "basins", basin=self.name, **place)


class Table:
    """A table with a stream. Its key is the string `id`, unless another is given."""

    def __init__(self, server, name, key=None, **more):
        self.server, self.name, self.client = server, name, server.aws("dynamodb")
        self.arn = tables.create_table(self.client, name, key or {"id": "S"}, **more)

    def put(self, id="one", **item):
        self.client.put_item(TableName=self.name, Item={"id": {"S": id}} | item)

    def items(self):
        return self.client.scan(TableName=self.name, ConsistentRead=True)["Items"]

    def set_stream(self, is_on):
        view = {"StreamViewType": "NEW_AND_OLD_IMAGES"} if is_on else {}
        self.client.update_table(TableName=self.name, StreamSpecification={"StreamEnabled": is_on} | view)

    def cut(self, action):
        body = {"table": self.name, "action": action}
        self.server.http.post("/_tailrace/shards", json=body).raise_for_status()

    def url(self, section, **place):
        return link(self.server, section, table=self.name, **place)


def rows(page):
    return page.locator(".rows summary")


def cells(page, column):
    return page.locator(f".grid tbody tr > :nth-child({column})")


def dialog(page):
    return page.locator("dialog").last


def click(within, label):
    within.get_by_role("button", name=label, exact=True).click()


def follow(page, label):
    page.locator("main").get_by_role("link", name=label, exact=True).click()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def expect_records(page, first, last):
    expect(page.locator(".rows .seq")).to_have_text([str(seq) for seq in range(first, last + 1)])


def expect_text(page, text):
    expect(page.locator("main")).to_contain_text(text)


def jump(page, place):
    page.get_by_label("Jump to").fill(place)
    page.keyboard.press("Enter")


def sign_in(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    page.keyboard.press("Enter")


def confirm(page, naming, action):
    """Answers the question that comes before something is destroyed, which must name it."""
    question = page.get_by_role("alertdialog")
    expect(question).to_contain_text(naming)
    click(question, action)
    expect(question).to_have_count(0)


def run_shown(page, title):
    """Runs a command that is on show, and gives the JSON documents that it prints."""
    script = page.get_by_label(title).locator("pre").text_content()
    environment = clean_environment() | {"AWS_DEFAULT_OUTPUT": "json", "AWS_EC2_METADATA_DISABLED": "true"}
    output = subprocess.check_output(["sh", "-ec", script], env=environment, text=True, timeout=120)
    return json.loads("[" + output.replace("\n}\n{", "\n},\n{") + "]")


def run_command(page, title):
    """Runs one of the commands that read from the place in view."""
    click(page, "Commands")
    answers = run_shown(page, title)
    click(page, "Close")
    return answers
