"""Scans as they come from a scanner: in its frame, with its floor and walls, and of any object."""

import json
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from test_furniture import BACK, new_points, one_view, shape, styled

import partlab
from partlab.cli import main
from partlab.files import Cloud, write_cloud
from partlab.inference.evidence import seen_through, stood_on_floor
from partlab.metrics import unseen_scores
from partlab.shapes.frames import axis_vector

pytestmark = pytest.mark.filterwarnings("ignore::partlab.InputWarning")
CAMERA = 4 * np.array([np.sin(0.7) * np.cos(0.5), np.sin(0.5), np.cos(0.7) * np.cos(0.5)])


@pytest.fixture(scope="module")
def model():
    return partlab.load("furniture")


@pytest.fixture(scope="module")
def chair():
    return styled("four-leg")


def sheet(low, high, count=2500):
    return np.random.default_rng(0).uniform(low, high, (count, 3))


def without_feet(chair):
    return one_view(chair.points[chair.points[:, 1] > chair.points[:, 1].min() + 0.3])


@pytest.mark.parametrize("axes", [(1, 1, 1), (1, -1, -1)], ids=["opencv", "opengl"])
@pytest.mark.parametrize("category", ["chair", "table", "bin"])
def test_a_cameras_frame_scores_like_a_level_one(model, category, axes):
    truth = shape(category).points
    scan = one_view(truth)
    right = np.cross(-CAMERA, [0, 1, 0])
    rotation = np.stack([axis / np.linalg.norm(axis) for axis in (right, np.cross(-CAMERA, right), -CAMERA)])
    rotation *= np.array(axes)[:, None]
    [done] = model.complete((scan - CAMERA) @ rotation.T)
    [level] = model.complete(scan, up="y")
    assert axis_vector(done.up, "up") @ rotation[:, 1] > np.cos(np.radians(10))
    scores = [
        unseen_scores(new, truth, scan)["unseen_f"] for new in (new_points(done) @ rotation + CAMERA, new_points(level))
    ]
    # Whether a bin goes on below its scan is a toss-up, which a degree of tilt can turn.
    assert category == "bin" or scores[0] > 0.8 * scores[1]


@pytest.mark.parametrize("pitch", [0, 30])
def test_a_seat_that_is_asked_for_a_back_gets_it_away_from_the_camera(model, pitch):
    legs = [sheet([x - 0.02, 0, z - 0.02], [x + 0.02, 0.42, z + 0.02], 150) for x in (-0.2, 0.2) for z in (-0.2, 0.2)]
    seat = np.concatenate([sheet([-0.22, 0.42, -0.22], [0.22, 0.46, 0.22], 1500), *legs])
    rotation = Rotation.from_euler("x", 180 + pitch, degrees=True).as_matrix()
    [done] = model.complete((seat - [0, 0.8, 2]) @ rotation.T, "tall back")
    x, y, z = (new_points(done, BACK) @ rotation + [0, 0.8, 2]).mean(0)
    assert done.category == "chair" and abs(x) < 0.06 and y > 0.55 and z < -0.12


@pytest.mark.parametrize("lower", [-0.1, 0.15])
def test_feet_end_on_a_given_floor_in_the_files_units(chair, tmp_path, lower):
    floor = 1000 * (chair.points[:, 1].min() - lower) - 300
    write_cloud(tmp_path / "scan.ply", Cloud(1000 * without_feet(chair)[:, [2, 0, 1]] - 300))
    output = ["-o", str(tmp_path / "whole.ply"), "--summary", str(tmp_path / "summary.json")]
    assert main(["complete", "furniture", str(tmp_path / "scan.ply"), *output, "--floor", f"{floor:e}"]) == 0
    assert -0.01 < partlab.read_points(tmp_path / "whole.ply")[:, 2].min() - floor < 20
    [outcome] = json.loads((tmp_path / "summary.json").read_text())["files"]
    assert outcome["pose"]["floor"] == pytest.approx(floor, abs=0.01) and not outcome["warnings"]


@pytest.mark.parametrize(
    ("hidden", "place", "floor"),
    [(0.04, (4, 0.04, 3), 0), (0.04, (0, 0.04, 0), None), (0.04, (4, 0, 3), None), (0.75, (4, 0.04, 3), None)],
    ids=["in a room", "over the origin", "moved to 0", "surely legless"],
)
def test_height_0_is_the_floor_of_a_file_in_a_rooms_frame(chair, tmp_path, hidden, place, floor):
    scan = one_view(chair.points[chair.points[:, 1] > chair.points[:, 1].min() + hidden])
    write_cloud(tmp_path / "scan.ply", Cloud(scan - [0, scan[:, 1].min(), 0] + place))
    output = ["-o", str(tmp_path / "whole.ply"), "--summary", str(tmp_path / "summary.json")]
    assert main(["complete", "furniture", str(tmp_path / "scan.ply"), *output, "--up=y"]) == 0
    [outcome] = json.loads((tmp_path / "summary.json").read_bytes())["files"]
    assert outcome["pose"]["floor"] == pytest.approx(floor, abs=1e-6)
    assert (partlab.read_points(tmp_path / "whole.ply")[:, 1].min() < -0.3) == (hidden > 0.3)


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--floor", "0.4", "lowest point"),
        ("--floor", "-400", "units"),
        ("--floor", "nan", "finite"),
        ("--camera", "-1,2", "three"),
    ],
)
def test_an_impossible_floor_or_camera_is_refused(chair, tmp_path, refused, option, value, cause):
    write_cloud(tmp_path / "scan.ply", Cloud(one_view(chair.points)))
    error = refused("complete", "furniture", tmp_path / "scan.ply", "-o", tmp_path / "out.ply", option, value)
    assert option in error and cause in error


def test_an_object_that_cannot_reach_its_given_floor_says_so(model, chair):
    with pytest.warns(partlab.InputWarning, match="reach down"):
        model.complete(chair.points, up="y", floor=-5)


def test_other_models_put_nothing_under_the_floor(trained, chair):
    scan = chair.points[chair.points[:, 1] > 0.3]
    redrawing = partlab.load(trained("ppcc_chair"))
    free = new_points(redrawing.complete(scan, up="y", front="+z")[0])
    floored = new_points(redrawing.complete(scan, up="y", front="+z", floor=0.32)[0])
    assert free[:, 1].min() < 0.32 < floored[:, 1].min() + 1e-6


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(0.1, 1), st.floats(0.05, 2.9))
def test_standing_moves_only_what_is_under_the_scan_and_keeps_its_order(grown, share):
    heights = np.linspace(-grown, 1, 2000)
    stood = stood_on_floor(heights, 0, -share * grown)
    assert stood[0] == pytest.approx(-share * grown, rel=0.01) and (np.diff(stood) > 0).all()
    np.testing.assert_array_equal(stood[heights >= 0], heights[heights >= 0])


@pytest.mark.parametrize("planes", [(2,), (2, 1), (2, 1, 0)], ids=["wall", "wall and floor", "corner"])
def test_walls_are_set_aside(model, chair, planes):
    scan = one_view(chair.points)
    low = chair.points.min(0) - [0.5, 0, 0.1]
    high = chair.points.max(0) + 0.6
    room = [sheet(low, np.where(np.arange(3) == axis, low + 0.004, high)) for axis in planes]
    [done] = model.complete(np.concatenate([scan, *room]) @ Rotation.from_euler("y", 0.4).as_matrix())
    labels = done.labels[~done.generated]
    assert (labels[len(scan) :] == -1).mean() > 0.98 and (labels[: len(scan)] >= 0).mean() > 0.9
    assert done.category == "chair" and done.up == "y"


@pytest.mark.parametrize("category", ["cabinet", "bookshelf", "bed", "tv"])
def test_an_objects_own_back_is_no_wall(model, category):
    for number in range(3):
        assert (model.segment(one_view(shape(category, number).points, 2.6), up="y") >= 0).mean() > 0.9


def test_only_points_before_a_surface_are_seen_through():
    wall = sheet([-1, -1, 0], [1, 1, 0], 9000)
    points = sheet([-0.4, -0.4, 0], [0.4, 0.4, 0], 200)
    shares = [
        seen_through(points + shift, wall, np.array([0, 0, 3]), 2).mean()
        for shift in ([0, 0, 0.5], [0, 0, 0.02], [0, 0, -0.5], [1.4, 0, 0.5])
    ]
    assert shares[0] > 0.7 and shares[1:] == [0, 0, 0]


def test_nothing_is_added_where_the_camera_saw_through(trained, chair):
    blurry = partlab.load(trained("ppcc_chair"))
    scan = one_view(chair.points)
    free, carved = (new_points(blurry.complete(scan, up="y", camera=camera)[0]) for camera in (None, CAMERA))
    assert 0 < len(carved) < len(free) and KDTree(free).query(carved)[0].max() < 1e-5
    assert not seen_through(carved, scan, CAMERA, 2.5).any()


@pytest.mark.parametrize(("viewpoint", "camera"), [("1 -2 3.5", [1, -2, 3.5]), ("0 0 0", None)])
def test_a_files_own_camera_is_read(tmp_path, viewpoint, camera):
    floats = "".join(f"property float {name}\n" for name in "xyz")
    view = "".join(f"property float view_p{name}\n" for name in "xyz")
    ply = f"ply\nformat ascii 1.0\nelement vertex 1\n{floats}element camera 1\n{view}end_header\n"
    files = {
        "a.pcd": f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nVIEWPOINT {viewpoint} 1 0 0 0\nPOINTS 1\nDATA ascii\n1 2 3\n",
        "a.ply": f"{ply}1 2 3\n{viewpoint}\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        found = partlab.read_cloud(tmp_path / name).camera
        assert found is None if camera is None else found.tolist() == camera


def test_a_heap_may_not_be_furniture(model):
    rng = np.random.default_rng(0)
    twigs = rng.normal(size=(25, 1, 3)) * np.linspace(0, 1, 120)[:, None] + rng.normal(0, 0.03, (25, 120, 3))
    with pytest.warns(partlab.InputWarning, match="may not be furniture"):
        model.complete(twigs.reshape(-1, 3), up="y")


def test_a_chair_model_warns_of_a_table_and_not_of_a_chair(trained, chair):
    chairs = partlab.load(trained("partflow_chair"))

    def cautions(points, **options):
        with warnings.catch_warnings(record=True, action="always") as caught:
            chairs.complete(one_view(points), up="y", **options)
        return " ".join(str(warning.message) for warning in caught)

    assert "like a table" in cautions(shape("table", 1).points)
    assert "like a" not in cautions(shape("table", 1).points, category="chair") + cautions(chair.points)
