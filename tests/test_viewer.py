import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import require
from playwright.sync_api import expect, sync_playwright

import partlab
from partlab.files import Cloud, write_cloud

FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--enable-unsafe-swiftshader",
]


@pytest.fixture
def page(trained):
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    require(browser_path, "Chromium")
    arguments = [sys.executable, "-m", "partlab", "view", trained("partflow_chair"), "--up=y", "--no-browser"]
    with (
        subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            address = next(line for line in server.stdout if "The viewer is at" in line).split()[4].rstrip(";")
            assert address.startswith("http://127.0.0.1:")
            browser = playwright.chromium.launch(executable_path=browser_path, args=FLAGS)
            page = browser.new_page(viewport={"width": 700, "height": 700})
            page.route(
                "**/*",
                lambda route: route.continue_() if route.request.url.startswith(address) else route.abort(),
            )
            page.set_default_timeout(90_000)
            expect.set_options(timeout=90_000)
            page.goto(address)
            yield page
            browser.close()
        finally:
            server.kill()


def test_a_visitor_uploads_completes_and_downloads(page, tmp_path, legless):
    expect(page.get_by_text("generated chair 1: 8,192 points")).to_be_visible()
    (tmp_path / "<b>junk.ply").write_text("junk")
    write_cloud(tmp_path / "mine.ply", Cloud(legless))
    for name, message in (
        ("<b>junk.ply", "<b>junk.ply: it does not start"),
        ("mine.ply", f"mine.ply: {len(legless):,} points"),
    ):
        page.locator("input[type=file]").set_input_files(tmp_path / name)
        expect(page.get_by_text(message)).to_be_visible()
    for prompt, message in (
        ("a lampshade", "asks for no part of a chair"),
        ("sled legs", "Added 2048 points as result 1: sled legs"),
    ):
        page.locator("input:not([role]):not([type]):visible").last.fill(prompt)
        page.get_by_role("button", name="Complete").click()
        expect(page.get_by_text(message)).to_be_visible()
    page.get_by_role("button", name="Show me others").click()
    expect(page.get_by_text("Added 2048 points as result 4: sled legs")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    points = partlab.read_points(tmp_path / "mine_completed.ply")
    assert len(points) == len(legless) + 2048 and np.array_equal(points[: len(legless)], legless)
