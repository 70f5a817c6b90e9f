import shutil
from contextlib import contextmanager

import pytest

from reports.browser_kit import DESKTOP
from support import unavailable


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        unavailable("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def opened(browser, tmp_path_factory):
    """Opens a page. It is a failure if that logs an error or asks for anything outside itself."""

    @contextmanager
    def opened(html, fragment=""):
        file, faults = tmp_path_factory.mktemp("page") / "page.html", []
        file.write_text(html, encoding="utf-8")
        context = browser.new_context(offline=True, viewport=DESKTOP)
        page, own = context.new_page(), (file.as_uri(), "data:")
        page.on("pageerror", faults.append)
        page.on("console", lambda said: said.type in {"error", "warning"} and faults.append(said))
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked))
        page.goto(file.as_uri() + fragment)
        page.wait_for_selector("body[data-ready]", timeout=120_000)
        yield page
        context.close()
        assert faults == []

    return opened
