import os
import sys
from itertools import combinations, count
from socket import create_connection
from threading import Event

import numpy as np
import pytest
import viser
from browser import choose, chromium, control, options
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import partlab
from partlab.cli import main
from partlab.files import Cloud, write_cloud
from partlab.inference.model import Model
from partlab.shapes.furniture import generate

PROXY = "https://proxy.example"
# For each drawn cloud, the box around its points on the canvas, whose sides are at -1 and 1.
BOXES = """() => {
    const {nodeRefFromName, camera} = window.__viserMutable;
    const boxes = [];
    for (const [name, node] of Object.entries(nodeRefFromName)) {
        if (name.includes("cloud")) node?.traverse(child => {
            if (!child.isPoints) return;
            const positions = child.geometry.attributes.position;
            const box = [Infinity, Infinity, -Infinity, -Infinity];
            for (let row = 0; row < positions.count; row += 5) {
                const point = child.position.clone().fromBufferAttribute(positions, row);
                const {x, y} = point.applyMatrix4(child.matrixWorld).project(camera);
                box.splice(0, 4, Math.min(box[0], x), Math.min(box[1], y), Math.max(box[2], x), Math.max(box[3], y));
            }
            boxes.push(box);
        });
    }
    return boxes;
}"""
CAMERA = "window.__viserMutable.camera.position.toArray()"
FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
BANNER = "getComputedStyle(document.body, '::after').content"
WATCH_BANNER = f"""() => {{
    window.banners = new Set();
    new MutationObserver(() => banners.add({BANNER})).observe(document.body, {{childList: true, subtree: true}});
}}"""
PROMPT = "form input"
UPLOADS = count()


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for name in ("a/chair.ply", "b/chair.ply", *[os.fsdecode(b"b/caf\xe9.ply")] * (sys.platform == "linux")):
        (folder / name).parent.mkdir(exist_ok=True)
        write_cloud(folder / name, Cloud(generate("chair", 5, 1000).points))
    servers = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(viser.ViserServer, "sleep_forever", lambda server: servers.append(server))
        arguments = ["view", trained("partflow_chair"), folder, "--up=y", "--port=0", "--no-browser"]
        assert main([*map(str, arguments), f"--allow-origin={PROXY}"]) == 0
    [server] = servers
    assert server.get_host() == "127.0.0.1"
    yield server
    server.stop()


@pytest.fixture(scope="module")
def first_page(server):
    address = f"http://127.0.0.1:{server.get_port()}"
    with chromium(address, 800, 700) as context:
        page = context.new_page()
        page.goto(address)
        expect(page.get_by_text("a/chair.ply: 1,000 points")).to_be_visible()
        yield page


@pytest.fixture
def page(first_page, tmp_path):
    """The shared page, showing a whole chair that was just uploaded."""
    name = f"whole{next(UPLOADS)}.ply"
    upload(first_page, tmp_path / name, generate("chair", 2, 1500).points)
    expect(first_page.get_by_text(f"{name}: 1,500 points")).to_be_visible()
    first_page.locator(PROMPT).fill("")
    return first_page


def upload(page, path, points=None):
    if points is not None:
        write_cloud(path, Cloud(points))
    page.locator("input[type=file]").set_input_files(path)


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def complete(page, prompt=None, button="Complete"):
    """Ask for a result, and give its title."""
    before = control(page, "Result").input_value()
    if prompt is not None:
        page.locator(PROMPT).fill(prompt)
    press(page, button)
    expect(control(page, "Result")).not_to_have_value(before)
    return control(page, "Result").input_value()


def download(page, folder):
    with page.expect_download() as started:
        press(page, "Download")
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def laid_out(page, cloud_count):
    """Waits until so many clouds are drawn, each wholly in view and clear of the others, and gives their boxes."""
    for _ in range(100):
        page.evaluate(FRAMES)
        boxes = np.array(page.evaluate(BOXES)).reshape(-1, 2, 2)
        apart = all((a[1] < b[0]).any() or (b[1] < a[0]).any() for a, b in combinations(boxes, 2))
        if len(boxes) == cloud_count and apart and (abs(boxes) < 1).all():
            return boxes
    raise AssertionError(f"expected {cloud_count} clouds apart and in view, but their boxes are {boxes.tolist()}")


def test_results_are_drawn_apart_and_in_view(page):
    alone = laid_out(page, 1)
    complete(page, "sled base")
    complete(page, "five-star swivel base")
    laid_out(page, 3)
    complete(page)
    complete(page)
    laid_out(page, 5)
    complete(page)
    complete(page)
    laid_out(page, 7)
    press(page, "Clear results")
    assert np.allclose(laid_out(page, 1), alone, atol=0.01)
    complete(page, button="Show me others")
    laid_out(page, 4)
    complete(page, button="Show me others")
    laid_out(page, 7)


def test_a_turned_camera_stays_and_still_sees_every_result(page):
    start = page.evaluate(CAMERA)
    page.mouse.move(100, 350)
    page.mouse.down()
    page.mouse.move(275, 350, steps=2)
    page.mouse.up()
    turned = start
    while not np.allclose(now := page.evaluate(f"{FRAMES}.then(() => {CAMERA})"), turned, atol=1e-4):
        turned = now
    assert np.linalg.norm(np.subtract(turned, start)) > 1
    complete(page, "sled base", button="Show me others")
    laid_out(page, 4)
    assert np.allclose(page.evaluate(CAMERA), turned, atol=0.02)


def test_a_seventh_result_discards_nothing(page, tmp_path):
    first = complete(page, "sled base")
    complete(page, button="Show me others")
    complete(page, button="Show me others")
    expect(page.get_by_text("6 of 7 results are drawn")).to_be_visible()
    laid_out(page, 7)
    newest = download(page, tmp_path)
    choose(page, "Result", first)
    oldest = download(page, tmp_path)
    assert oldest.name.endswith(f"_completed_{first.partition(':')[0]}.ply") and oldest != newest
    assert not np.array_equal(partlab.read_points(oldest), partlab.read_points(newest))


def test_too_many_kept_points_refuse_a_further_result(page, monkeypatch):
    title = complete(page, "sled base")
    monkeypatch.setattr("partlab.views.viewer.workspace.MAX_KEPT_POINTS", 1000)
    press(page, "Complete")
    expect(page.locator("p[role=alert]")).to_contain_text("press Clear results on whole")
    expect(control(page, "Result")).to_have_value(title)


def test_enter_completes_what_was_typed_behind_a_busy_sign(page, monkeypatch):
    seen = Event()
    complete_placed = Model.complete_placed
    monkeypatch.setattr(Model, "complete_placed", lambda *arguments: seen.wait(120) and complete_placed(*arguments))
    page.locator(PROMPT).focus()
    page.keyboard.type("thin legs\n")
    expect(page.get_by_text("Completing…")).to_be_visible()
    seen.set()
    expect(page.get_by_text("adds 2,048 points (leg)")).to_be_visible()
    expect(page.get_by_text("Completing…")).to_be_hidden()
    assert control(page, "Result").input_value().endswith(": thin legs")


def test_each_cloud_keeps_its_own_settings_and_results(page, tmp_path, legless):
    name = control(page, "Cloud").input_value()
    choose(page, "Up", "-z")
    expect(page.get_by_text("points, -z up")).to_be_visible()
    choose(page, "Remove", "seat")
    title = complete(page, "sled base")

    upload(page, tmp_path / "mine.ply", legless)
    expect(page.get_by_text(f"mine.ply: {len(legless):,} points, y up")).to_be_visible()
    expect(control(page, "Remove")).to_have_value("(none)")
    complete(page, "sled base")
    points = partlab.read_points(download(page, tmp_path))
    assert len(points) == len(legless) + 2048 and np.array_equal(points[: len(legless)], legless)

    choose(page, "Cloud", name)
    expect(control(page, "Result")).to_have_value(title)
    expect(control(page, "Remove")).to_have_value("seat")
    expect(control(page, "Up")).to_have_value("-z")


def test_an_unclear_up_axis_is_drawn_and_asked_for_on_the_page(page, tmp_path):
    ball = np.random.default_rng(0).normal(size=(2000, 3))
    upload(page, tmp_path / "ball.ply", ball / np.linalg.norm(ball, axis=1, keepdims=True))
    expect(page.get_by_text("ball.ply: 2,000 points")).to_be_visible()
    choose(page, "Up", "auto")
    expect(page.get_by_role("note")).to_contain_text("choose its axis under Up")
    assert "--" not in page.get_by_role("note").inner_text()
    laid_out(page, 1)
    press(page, "Complete")
    expect(page.get_by_text("Choose an axis under Up first.")).to_be_visible()
    assert options(page, "Up") == ["auto", "x", "y", "z", "-x", "-y", "-z"]
    choose(page, "Up", "-x")
    complete(page, "legs")


def test_warnings_outlast_completing_and_name_no_flag(page, monkeypatch):
    prepare = Model.prepare

    def doubt(*arguments):
        [placed] = prepare(*arguments)
        placed.cautions.append("this cloud is in doubt")
        placed.sample_labels[:] = 2
        return [placed]

    monkeypatch.setattr(Model, "prepare", doubt)
    choose(page, "Front", "z")
    expect(page.get_by_text("this cloud is in doubt")).to_be_visible()
    complete(page, "sled base")
    warnings = " ".join(page.get_by_role("note").all_inner_texts())
    assert "this cloud is in doubt" in warnings and "choose it under Remove" in warnings and "--" not in warnings


def test_removing_a_part_that_was_not_found_is_told(page, monkeypatch):
    prepare = Model.prepare

    def find_only_a_seat(*arguments):
        [placed] = prepare(*arguments)
        placed.labels[:] = 1
        return [placed]

    monkeypatch.setattr(Model, "prepare", find_only_a_seat)
    choose(page, "Front", "z")
    choose(page, "Remove", "leg")
    expect(page.get_by_text("No leg was found")).to_be_visible()
    choose(page, "Remove", "seat")
    expect(page.get_by_text("was found in this cloud")).to_be_hidden()


def test_a_title_names_only_what_was_added(page, monkeypatch):
    complete_placed = Model.complete_placed

    def grow_only_a_back(*arguments):
        [[answer]] = complete_placed(*arguments)
        answer.labels[answer.generated] = 0
        return [[answer]]

    monkeypatch.setattr(Model, "complete_placed", grow_only_a_back)
    assert complete(page, "sled base and back").endswith(": new back")
    expect(page.get_by_text("The prompt asks for the leg, but none was added")).to_be_visible()


def test_what_is_refused_stands_out_and_discards_nothing(page, tmp_path):
    name = control(page, "Cloud").input_value()
    title = complete(page, "sled base")
    error = page.locator("p[role=alert]")
    (tmp_path / "<b>junk.ply").write_text("junk")
    upload(page, tmp_path / "<b>junk.ply")
    expect(error).to_contain_text("<b>junk.ply: ")
    # At once, since viser's notice would close by itself.
    assert not page.get_by_text("uploaded successfully").last.is_visible()
    upload(page, tmp_path / "few.ply", np.eye(3))
    expect(error).to_contain_text("few.ply: only 3 distinct points")
    page.locator(PROMPT).fill("a lampshade")
    press(page, "Complete")
    expect(error).to_contain_text("asks for no part of a chair")
    expect(control(page, "Cloud")).to_have_value(name)
    expect(control(page, "Result")).to_have_value(title)
    laid_out(page, 2)

    upload(page, tmp_path / name)
    expect(control(page, "Cloud")).to_have_value(f"{name} (2)")
    choose(page, "Cloud", name)
    expect(control(page, "Result")).to_have_value(title)


def test_doubtful_columns_are_asked_for_on_the_page_and_losses_are_told(page, tmp_path, legless):
    surveyed = legless + 5e6
    table = np.column_stack([7 * np.arange(len(legless) + 1) + 100, [*surveyed, [np.nan] * 3]])
    np.savetxt(tmp_path / "survey.txt", table, "%d %.17g %.17g %.17g")
    upload(page, tmp_path / "survey.txt")
    expect(page.locator("p[role=alert]")).to_contain_text("name its columns in order under Columns")
    for names, message in (("id,x,y", "Columns id,x,y: "), ("id,x,y,z", "left out 1 of its rows")):
        page.locator(PROMPT).first.fill(names)
        page.keyboard.press("Enter")
        expect(page.get_by_text(message)).to_be_visible()
    complete(page, "sled base")
    choose(page, "Format", ".pcd")
    assert np.array_equal(partlab.read_points(download(page, tmp_path))[: len(legless)], surveyed)
    expect(page.get_by_role("note").filter(has_text=".pcd: ")).to_contain_text("float64")
    choose(page, "Format", ".ply")


def test_a_dropped_connection_discards_nothing(page, server):
    title = complete(page, "sled base")
    page.evaluate(WATCH_BANNER)
    server._websock_server.disconnect_all_clients()
    expect(page.get_by_text("Reconnected")).to_be_visible()
    assert any("Not connected" in banner for banner in page.evaluate("[...banners]"))
    page.wait_for_function(f"() => {BANNER} === 'none'")
    expect(control(page, "Result")).to_have_value(title)
    expect(page.locator(PROMPT)).to_have_value("sled base")
    laid_out(page, 2)


def test_a_tab_that_the_server_no_longer_knows_is_told(page, server):
    page.evaluate("Object.keys(sessionStorage).forEach(key => key.includes('partlab') && (sessionStorage[key] = 'x'))")
    server._websock_server.disconnect_all_clients()
    expect(page.get_by_text("its earlier uploads and results are gone")).to_be_visible()


def test_the_page_has_a_title_a_key_and_the_subfolders(first_page):
    assert first_page.title() == "partlab viewer"
    expect(first_page.get_by_text("grey is yours and colour is new")).to_be_visible()
    assert {"a/chair.ply", "b/chair.ply", "generated chair 1"} <= set(options(first_page, "Cloud"))


@pytest.mark.parametrize(
    ("origin", "accepted"),
    [
        ("http://127.0.0.1:{port}", True),
        (PROXY, True),
        ("https://other.example", False),
        ("http://127.0.0.1:1", False),
        ("null", False),
    ],
)
def test_only_its_own_page_may_open_a_websocket(server, origin, accepted):
    def handshake():
        port = server.get_port()
        versions = [f"viser-v{viser.__version__}"]
        with connect(
            f"ws://127.0.0.1:{port}", origin=origin.format(port=port), subprotocols=versions, proxy=None
        ) as websocket:
            return websocket.recv()

    if accepted:
        assert handshake()
    else:
        with pytest.raises(InvalidStatus, match="403"):
            handshake()


def test_a_foreign_name_for_this_machine_may_not_open_a_websocket(server):
    name = f"other.example:{server.get_port()}"
    with create_connection(("127.0.0.1", server.get_port())) as own, pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://{name}", sock=own, origin=f"http://{name}")


def test_bad_arguments_are_refused_before_serving(trained, refused, tmp_path):
    assert "--up must be" in refused("view", trained("partflow_chair"), "--up=q")
    assert "no point cloud or mesh here" in refused("view", trained("partflow_chair"), tmp_path)
