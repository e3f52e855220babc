"""The viewer with the shipped model."""

import pytest
import viser
from browser import choose, chromium, options
from playwright.sync_api import expect

from partlab.cli import main
from partlab.files import Cloud, write_cloud
from partlab.shapes.furniture import generate

# How many colours each drawn cloud has.
COLOUR_COUNTS = """() => {
    const counts = [];
    for (const [name, node] of Object.entries(window.__viserMutable.nodeRefFromName)) {
        if (name.includes("cloud")) node?.traverse(child => {
            if (!child.isPoints) return;
            const {array, count} = child.geometry.attributes.color;
            const colours = Array.from({length: count}, (_, row) => array.slice(3 * row, 3 * row + 3).join());
            counts.push(new Set(colours).size);
        });
    }
    return counts;
}"""


def test_it_opens_without_a_model_and_follows_the_category(tmp_path, monkeypatch):
    for category in ("chair", "table"):
        points = generate(category, 8, 4000).points
        write_cloud(tmp_path / f"{category}.ply", Cloud(points[(points[:, 0] < 0) | (points[:, 2] < 0)]))
    servers = []
    monkeypatch.setattr(viser.ViserServer, "sleep_forever", lambda server: servers.append(server))
    assert main(["view", str(tmp_path), "--up=y", "--port=0", "--no-browser"]) == 0
    address = f"http://127.0.0.1:{servers[0].get_port()}"
    try:
        with chromium(address, 1000, 760) as context:
            page = context.new_page()
            page.goto(address)
            expect(page.get_by_text("Category: chair")).to_be_visible()
            assert options(page, "Remove") == ["(none)", "back", "seat", "leg", "armrest"]
            page.get_by_role("button", name="Complete").click()
            page.wait_for_function(f"({COLOUR_COUNTS})().filter(count => count <= 5).length == 2")
            choose(page, "Colour by", "confidence")
            page.wait_for_function(f"({COLOUR_COUNTS})().some(count => count > 20)")
            expect(page.get_by_text("Confidence:")).to_be_visible()
            choose(page, "Cloud", "table.ply")
            expect(page.get_by_text("Category: table")).to_be_visible()
            assert options(page, "Remove") == ["(none)", "top", "leg"]
            expect(page.get_by_text("● armrest")).to_have_count(0)
    finally:
        servers[0].stop()


@pytest.mark.parametrize(
    ("argument", "error"),
    [("lost.ply", "no point cloud"), ("lost_run", "no such model"), ("unfinished", "no such model")],
)
def test_a_lone_argument_is_told_to_be_an_input_or_a_model(tmp_path, refused, argument, error):
    (tmp_path / "unfinished").mkdir()
    (tmp_path / "unfinished/config.yaml").touch()
    assert error in refused("view", tmp_path / argument)
