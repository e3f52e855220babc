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
