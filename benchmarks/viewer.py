"""The viewer's round trip in a headless Chromium, which draws in software on the same cores."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import EXAMPLE, scan
from figures import Figure, milliseconds
from playwright.sync_api import sync_playwright

from partlab.files import write_cloud

FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
CLOUDS = """Object.entries(window.__viserMutable?.nodeRefFromName ?? {})
    .filter(([name, node]) => name.includes("cloud") && node?.getObjectByProperty("isPoints", true)).length"""


def round_trip(page, path, *flags):
    """Milliseconds from a click on Complete until the answer is in the scene."""
    command = [sys.executable, "-m", "partlab", "view", path, "--port=0", "--no-browser", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            address = next(found[1] for line in server.stdout if (found := re.search(r"is at (\S+);", line)))
            page.goto(address)
            page.get_by_text("Category: chair").wait_for()
            page.wait_for_function(f"{CLOUDS} > 0")

            def complete():
                drawn = page.evaluate(CLOUDS)
                page.get_by_role("button", name="Complete").dispatch_event("click")
                page.wait_for_function(f"{CLOUDS} > {drawn}", polling=20)

            return milliseconds(complete, 1)
        finally:
            server.terminate()


def figures():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        print("The viewer is not timed: there is no Chromium.", file=sys.stderr)
        return
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*FLAGS, "--enable-unsafe-swiftshader"])
        page = browser.new_page(viewport={"width": 800, "height": 700})
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        page.set_default_timeout(120_000)
        write_cloud(large := Path(folder, "large.ply"), scan(2, 1_000_000))
        yield Figure("Viewer, completing the example", round_trip(page, EXAMPLE))
        yield Figure("Viewer, completing 1,000,000 points", round_trip(page, large, "--up=z"))
