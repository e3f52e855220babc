"""partlab among other programs: objects of Open3D and trimesh, and the summary of a batch."""

import json
import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import trimesh
from conftest import require
from PIL import Image

import partlab
from partlab.cli import main
from partlab.cli.leftovers import Leftovers
from partlab.files import Cloud, write_cloud
from partlab.files.objects import as_cloud
from partlab.shapes.furniture import generate

RED = (200, 10, 0)
pytestmark = pytest.mark.filterwarnings("ignore::partlab.InputWarning")


@pytest.fixture(scope="module")
def model():
    return partlab.load("furniture")


@pytest.fixture
def cropped():
    points = generate("chair", 8, 4000).points.astype(float)
    return points[(points[:, 0] < 0) | (points[:, 2] < 0)]


@pytest.fixture
def open3d():
    require(find_spec("open3d"), "Open3D")
    import open3d

    return open3d


def test_an_open3d_cloud_is_completed_and_comes_back_in_colour(model, open3d, cropped):
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(cropped)).paint_uniform_color(np.divide(RED, 255))
    [done] = model.complete(cloud, up="y")
    back = done.to_open3d()
    assert len(back.points) > len(cropped)
    np.testing.assert_array_equal(np.asarray(back.points)[: len(cropped)], cropped)
    assert (np.rint(np.asarray(back.colors) * 255) == RED).all()
    assert (as_cloud(open3d.t.geometry.PointCloud.from_legacy(cloud)).colours == RED).all()


def test_open3d_meshes_are_taken_and_its_other_objects_refused(open3d):
    mesh = open3d.geometry.TriangleMesh.create_box().paint_uniform_color(np.divide(RED, 255))
    for given in (mesh, open3d.t.geometry.TriangleMesh.from_legacy(mesh)):
        cloud = as_cloud(given)
        assert len(cloud.mesh.triangles) == 12 and (cloud.colours == RED).all()
    for wrong, cause in ((open3d.geometry.LineSet(), "LineSet"), (open3d.geometry.PointCloud(), "no points")):
        with pytest.raises(partlab.PartlabError, match=cause):
            as_cloud(wrong)


def test_trimesh_colours_are_read_from_vertices_faces_and_textures():
    by_vertex, by_face, textured = (trimesh.creation.box() for _ in range(3))
    by_vertex.visual.vertex_colors = by_face.visual.face_colors = RED
    textured.visual = trimesh.visual.TextureVisuals(np.full((8, 2), 0.5), image=Image.new("RGB", (2, 2), RED))
    points = trimesh.PointCloud(by_vertex.vertices, np.tile(RED, (8, 1)))
    for given in (by_vertex, by_face, textured, points, trimesh.Scene([by_vertex, by_face])):
        assert (as_cloud(given).colours == RED).all()
    assert (by_face.visual.kind, textured.visual.kind) == ("face", "texture")
    assert as_cloud(trimesh.PointCloud(by_vertex.vertices)).colours is None
    with pytest.raises(partlab.PartlabError, match="read_cloud"):
        as_cloud("scan.ply")


def test_a_mesh_is_segmented_by_vertex(model):
    seat = trimesh.creation.box(bounds=[(-0.22, 0.42, -0.22), (0.22, 0.48, 0.22)])
    back = trimesh.creation.box(bounds=[(-0.22, 0.48, -0.22), (0.22, 0.93, -0.18)])
    chair = (seat + back).subdivide()
    names = np.array(model.part_names)[model.segment(chair, up="y", category="chair")]
    assert set(names[chair.vertices[:, 1] > 0.7]) == {"back"} and "back" not in names[chair.vertices[:, 2] > 0.2]


def test_completing_a_cloud_imports_no_meshing_library(tmp_path, cropped):
    write_cloud(tmp_path / "scan.ply", Cloud(cropped))
    code = "import sys, partlab.cli; assert not partlab.cli.main(); print(*sys.modules)"
    arguments = ["complete", "furniture", "scan.ply", "-o", "out.ply", "--up=y"]
    modules = subprocess.check_output([sys.executable, "-c", code, *arguments], cwd=tmp_path, text=True).split()
    assert not {"open3d", "skimage", "trimesh"} & set(modules)


@pytest.fixture
def batch(tmp_path, monkeypatch, cropped):
    """The command for a folder with a cropped chair, an empty file, and a chair with a row of NaN, all z up."""
    monkeypatch.chdir(tmp_path)
    write_cloud("in/a.ply", Cloud(cropped[:, [2, 0, 1]]))
    Path("in/b.ply").touch()
    write_cloud("in/c.ply", Cloud(np.vstack([generate("chair", 5, 2000).points[:, [2, 0, 1]], [np.nan] * 3])))
    return ["complete", "furniture", "in", "-o", "out", "--up=z", "--summary", "summary.json"]


def summary():
    return json.loads(Path("summary.json").read_text())


def test_a_summary_says_what_became_of_each_file(batch):
    assert main(batch) == 1
    written = summary()
    a, b, c = written["files"]
    assert written["finished"] and [entry["status"] for entry in (a, b, c)] == ["done", "failed", "done"]
    assert (a["category"], a["pose"]["up"]) == ("chair", [0, 0, 1]) and a["pose"]["front"][0] > 0.9
    [answer] = a["answers"]
    cloud = partlab.read_cloud(answer["cloud"])
    assert answer["new_points"] == cloud.generated.sum()
    assert answer["confidence"] == pytest.approx(cloud.columns["confidence"][cloud.generated].mean(), abs=1e-3)
    assert b["error"] == "the file is empty" and "finite" in c["warnings"][0]

    stored = json.loads((Path(__file__).with_name("formats") / "summary_1.json").read_text())
    first = stored["files"][0]
    assert written["format"] == stored["format"]
    for new, old in ((written, stored), (a, first), (a["pose"], first["pose"]), (answer, first["answers"][0])):
        assert new.keys() >= old.keys()


def test_a_summary_replaces_only_partlabs_own(batch, refused):
    Path("summary.json").write_text("mine")
    assert "summary.json would be replaced" in refused(*batch) and not Path("out").exists()
    assert "1 of 3" in refused(*batch, "--overwrite") and "1 of 3" in refused(*batch)
    with pytest.raises(SystemExit):
        main([*batch, "--overwrite", "--summary", "in/a.ply"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_summary_is_written_after_an_interruption(batch, monkeypatch, request, number):
    # A shell's background job starts with SIGINT ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    monkeypatch.setattr(Leftovers, "clear", lambda _, job: job.source.stem == "c" and os.kill(os.getpid(), number))
    with pytest.raises(SystemExit, match=str(128 + number)):
        sys.exit(main(batch))
    assert not summary()["finished"]
    assert [entry["status"] for entry in summary()["files"]] == ["done", "failed", "pending"]
