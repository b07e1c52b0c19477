"""A page in headless Chromium, which takes any certificate."""

import contextlib

from playwright.sync_api import expect, sync_playwright

from .processes import program

expect.set_options(timeout=30_000)


@contextlib.contextmanager
def chromium_page():
    """Fails on a script error or a pop-up."""
    chromium, faults = program("chromium"), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--no-proxy-server"])
        page = browser.new_context(ignore_https_errors=True).new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
        browser.close()
    assert faults == []
