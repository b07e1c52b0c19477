"""Signing in, what a narrow token is told, and issuing and revoking tokens and keys."""

import re

import pytest
from harness.console import (
    MARKUP,
    PLAIN_HOST,
    Basin,
    Table,
    click,
    confirm,
    dialog,
    expect_text,
    link,
    press,
    rows,
    sign_in,
)
from harness.s2 import bearer, issue
from playwright.sync_api import expect

pytestmark = pytest.mark.once_per_host


def test_the_root_token_is_asked_for_and_signs_on_plain_http(locked_server, page, name):
    server = locked_server
    Table(server, name).put()
    page.goto(f"http://{PLAIN_HOST}:{server.port}/console#changes?table={name}")
    assert page.evaluate("crypto.subtle") is None
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("wrong, expired or revoked")
    sign_in(page, server.token)
    expect(rows(page)).to_contain_text(["INSERT"])
    page.reload()
    click(page, "Commands")
    expect(page.get_by_role("dialog")).to_contain_text("$TAILRACE_ROOT_TOKEN")
    assert server.token not in page.content()
    click(page, "Close")
    page.get_by_role("link", name="Mappings").click()
    expect_text(page, "No mappings yet")
    click(page, "Sign out")
    expect(page.get_by_label("Token", exact=True)).to_be_visible()


def test_a_token_that_may_only_read_opens_a_stream_and_is_told_why_it_can_do_no_more(
    page, secured_server, name
):
    Basin(secured_server, name).write("mine", [{"body": "hello"}])
    scope = {"basins": {"exact": name}, "streams": {"exact": "mine"}, "ops": ["read"]}
    page.goto(f"{secured_server.url}/console")
    sign_in(page, issue(secured_server, scope, id=name))
    for noun, typed in [("basins", name), ("streams", "mine")]:
        expect(page.get_by_text(f"This token cannot list {noun}")).to_be_visible()
        page.get_by_label(f"Search {noun}").fill(typed)
        page.keyboard.press("Enter")
    expect(rows(page)).to_contain_text(["hello"])
    for opener, action, operation in [
        ("Append", "Append", "append"),
        ("Delete stream", "Delete", "delete-stream"),
    ]:
        click(page, opener)
        click(dialog(page), action)
        expect(dialog(page)).to_contain_text(re.compile(f"does not permit.*{operation}.*wider scope"))
        click(page, "Close")
    for section, reason in [
        ("Access", "does not permit"),
        ("Mappings", "needs the root token"),
        ("Changes", "needs the root token"),
        ("Tables", "needs the root token"),
    ]:
        page.get_by_label("Sections").get_by_role("link", name=section).click()
        expect_text(page, reason)
    secured_server.http.delete(f"/v1/access-tokens/{name}").raise_for_status()
    expect_text(page, "no longer works")


def take_secrets(page):
    expect(dialog(page)).to_contain_text("shown only this once")
    secrets = dialog(page).locator("pre").all_text_contents()
    click(page, "Close")
    expect(dialog(page)).to_have_count(0)
    assert secrets[-1] not in page.content() + page.url + page.evaluate("JSON.stringify(sessionStorage)")
    return secrets


def test_a_token_is_issued_listed_and_revoked(page, secured_server, name):
    basin, id = Basin(secured_server, name), f"{name}/{MARKUP}"
    basin.write("a/1", [{"body": "hello"}])
    page.goto(link(secured_server, "access", prefix=name))
    sign_in(page, secured_server.token)
    expect_text(page, "No tokens match")
    press(page, "Escape", "n")
    page.get_by_label("Id", exact=True).fill(id)
    page.get_by_label("Streams", exact=True).select_option("Starting with")
    page.get_by_label("Name of streams").fill("a/")
    page.get_by_label("Expires after").fill("2 days")
    click(page, "Issue")
    [secret] = take_secrets(page)
    expect(page.locator(".grid tbody tr > *")).to_have_text(
        [id, "records: read", "all", 'starting with "a/"', "none", re.compile(r"^\d{4}-"), "Revoke"]
    )
    assert [basin.read(stream, bearer(secret), seq_num=0).status_code for stream in ("a/1", "b")] == [
        200,
        403,
    ]
    click(page, f"Revoke {id}")
    confirm(page, id, "Revoke")
    expect_text(page, "No tokens match")
    assert basin.read("a/1", bearer(secret), seq_num=0).status_code == 401


def test_a_key_is_issued_listed_and_revoked(page, secured_server, name):
    Table(secured_server, name)
    page.goto(link(secured_server, "access", tab="keys", prefix=name))
    sign_in(page, secured_server.token)
    click(page, "Issue a key")
    page.get_by_label("Id", exact=True).fill(name)
    page.get_by_label("Tables", exact=True).select_option("Exactly")
    page.get_by_label("Name of tables").fill(name)
    click(page, "Issue")
    key_id, secret = take_secrets(page)
    expect(page.locator(".grid tbody tr > *")).to_have_text(
        [name, key_id, "read", f'"{name}"', "never", "Revoke"]
    )
    client = secured_server.aws("dynamodb", key_id, secret)
    assert client.list_tables()["TableNames"] == [name]
    click(page, f"Revoke {name}")
    confirm(page, name, "Revoke")
    with pytest.raises(client.exceptions.ClientError, match="UnrecognizedClient"):
        client.list_tables()


def test_a_server_without_a_root_token_says_how_to_get_one(page, server):
    page.goto(link(server, "access"))
    expect_text(page, "TAILRACE_ROOT_TOKEN")
