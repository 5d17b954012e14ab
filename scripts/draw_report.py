"""Render the README's screenshot of a report on the example file to docs/report.png.

It needs Playwright, and Chromium with a Chinese font.
"""

import os
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

import baobian

ROOT = Path(__file__).parents[1]

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1080, "height": 600})
    page.set_content(baobian.report(ROOT / "examples" / "reviews.csv").html("en"))
    row_box = page.locator("#complaints tr").nth(3).bounding_box()
    clip = {"x": 0, "y": 0, "width": 1080, "height": row_box["y"] + row_box["height"] + 1}
    page.screenshot(path=ROOT / "docs" / "report.png", full_page=True, clip=clip)
