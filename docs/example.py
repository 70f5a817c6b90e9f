"""Makes reports/example.html and the README's picture of it: `python docs/example.py`."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import washboard as wb

DOCS = Path(__file__).resolve().parent
EXAMPLE = DOCS.parent / "reports/example.html"
FIRST_SCREEN = {"width": 1200, "height": 1180}


def write_example() -> None:
    """Run the last step of `make demo`, in which the gates catch the plain model."""
    with tempfile.TemporaryDirectory() as scratch:
        baseline = wb.baseline("demo-hardened", out=Path(scratch, "demo-baseline.parquet"))
        wb.run("demo", baseline=baseline, out=Path(scratch, "demo"))
        shutil.copy(Path(scratch, "demo/report.html"), EXAMPLE)


def take_picture() -> None:
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport=FIRST_SCREEN)
        page.goto(EXAMPLE.as_uri())
        page.screenshot(path=DOCS / "report.png")


if __name__ == "__main__":
    write_example()
    take_picture()
