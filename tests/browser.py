"""A headless Chromium for the tests of pages."""

import shutil
from contextlib import contextmanager

from conftest import require
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--enable-unsafe-swiftshader",
]
PATIENCE_MS = 90_000


@contextmanager
def chromium(address, width, height):
    """A browser context that loads nothing but what is under ``address``."""
    path = shutil.which("chromium") or shutil.which("google-chrome")
    require(path, "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        context = browser.new_context(viewport={"width": width, "height": height})
        context.route(lambda url: not url.startswith(address), lambda route: route.abort())
        context.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield context
        browser.close()


def control(page, label):
    return page.get_by_label(label, exact=True).and_(page.locator("input"))


def choose(page, label, option):
    control(page, label).click()
    page.get_by_role("option", name=option, exact=True).click()


def options(page, label):
    control(page, label).click()
    expect(page.get_by_role("option").first).to_be_visible()
    listed = page.get_by_role("option").all_inner_texts()
    page.keyboard.press("Escape")
    return listed
