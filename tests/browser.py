"""Fixtures for the system's Chromium. Use them with `from browser import chromium, page`."""

import os
import shutil

import pytest

_EXECUTABLE_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")


@pytest.fixture(scope="module")
def chromium():
    # Module scope, because Playwright keeps an event loop running that would break other modules' tests.
    executable_path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _EXECUTABLE_NAMES)), None)
    if not executable_path:
        if os.environ.get("CI"):
            pytest.fail("Chromium is not installed, and CI must not skip the browser tests.")
        pytest.skip("Chromium is not on the PATH. Install it, or set CHROMIUM to its path.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable_path, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A Playwright page. `page.problems` lists console errors, exceptions and dialogs; `page.urls`, requests."""
    context = chromium.new_context()
    page = context.new_page()
    page.problems, page.urls = [], []
    page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.on("dialog", lambda dialog: (page.problems.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda request: page.urls.append(request.url))
    yield page
    context.close()
