"""These fixtures open the HTML report in headless Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

import schedaudit
from schedaudit.render.html import audit_html
from tests.sources.helpers import INCIDENT

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def show(browser, tmp_path):
    """Open a result offline. The test fails if the page logs an error, opens a dialog or makes a request."""
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    page, path, faults = context.new_page(), tmp_path / "report.html", []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request.url))

    def open_page(outcome, fragment=""):
        """`outcome` is a result, or a page that a command printed."""
        path.write_text(outcome if isinstance(outcome, str) else audit_html(outcome, schedaudit.load(INCIDENT)))
        page.goto("about:blank")
        page.goto(path.as_uri() + fragment)
        return page

    yield open_page
    context.close()
    assert faults == []
