import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        stop = pytest.fail if os.environ.get("WASHBOARD_REQUIRE_ALL") else pytest.skip
        stop("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. The test fails if it logs an error or asks for anything outside itself."""
    faults, contexts = [], []

    def visit(html, fragment="", **settings):
        file = tmp_path / "page.html"
        file.write_text(html, encoding="utf-8")
        contexts.append(browser.new_context(offline=True, **settings))
        page, own = contexts[-1].new_page(), (file.as_uri(), "data:")
        page.on("pageerror", faults.append)
        page.on("console", lambda said: said.type in {"error", "warning"} and faults.append(said))
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked))
        page.goto(file.as_uri() + fragment)
        page.wait_for_selector("body[data-ready]", timeout=120_000)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
