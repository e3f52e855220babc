"""Closed surfaces, and the meshes that a completion gives and the command writes."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import partlab
from partlab.cli import main
from partlab.files import Cloud, write_cloud
from partlab.files.objects import as_cloud
from partlab.inference import Completion
from partlab.inference.meshing import closed_surface
from partlab.shapes.furniture import generate

NO_POINTS = np.empty((0, 3))
RED, BLUE = (200, 0, 0), (0, 0, 200)
pytestmark = pytest.mark.filterwarnings("ignore::partlab.InputWarning")


def box(extents, centre=(0, 0, 0)):
    return trimesh.creation.box(extents).apply_translation(centre)


def on(mesh, count):
    return trimesh.sample.sample_surface(mesh, count, seed=0)[0]


def is_closed(mesh):
    return mesh.is_watertight and mesh.is_winding_consistent and mesh.volume > 0


def answer(source, new, labels=0, kept=True):
    kept = np.broadcast_to(kept, len(source.points))
    labels = np.concatenate([np.broadcast_to(labels, len(kept))[kept], np.ones(len(new), int)])
    points = np.concatenate([source.points[kept], new])
    generated = np.arange(len(points)) >= kept.sum()
    front = np.array([0.0, 0, 1])
    return Completion(points, generated, labels, kept, None, "y", front, "table", None, ["top", "leg"], source=source)


@pytest.mark.parametrize("count", [600, 20000])
def test_a_noisy_chair_gives_one_closed_surface_that_follows_it(count):
    truth = generate("chair", 8, 20000).points.astype(float)
    diagonal = np.linalg.norm(np.ptp(truth, axis=0))
    scan = truth[:count] + np.random.default_rng(0).normal(0, 0.002 * diagonal, (count, 3))
    mesh = closed_surface(scan, NO_POINTS)
    assert is_closed(mesh) and mesh.body_count == 1
    assert np.quantile(KDTree(mesh.vertices).query(scan)[0], 0.9) < 0.015 * diagonal
    assert np.median(KDTree(truth).query(mesh.vertices)[0]) < 0.01 * diagonal


def test_a_sparse_scan_is_not_buried_in_its_corners():
    scan = generate("chair", 2, 20000).points[:1500].astype(float)
    distances, _ = KDTree(closed_surface(scan, NO_POINTS).vertices).query(scan)
    assert np.quantile(distances, 0.9) < 0.015 * np.linalg.norm(np.ptp(scan, axis=0))


def test_a_box_with_a_small_hole_is_solid_and_not_bloated():
    points = on(box((1, 0.6, 0.3)), 40000)
    mesh = closed_surface(points[np.linalg.norm(points - (0, 0, 0.15), axis=1) > 0.018], NO_POINTS)
    assert mesh.euler_number == 2 and mesh.volume == pytest.approx(0.18, rel=0.06)


def test_the_margin_between_a_dense_scan_and_new_points_is_closed():
    sheet = np.random.default_rng(0).random((30000, 3)) * (1, 0, 1)
    mesh = closed_surface(sheet[sheet[:, 0] < 0.5], sheet[sheet[:, 0] > 0.54][:3000])
    margin = np.linspace((0.52, 0, 0.02), (0.52, 0, 0.98), 100)
    assert (KDTree(mesh.vertices).query(margin)[0] < 0.01).mean() > 0.95 and mesh.extents[1] < 0.015


def test_strays_are_dropped_and_far_pieces_are_joined_down_to_five():
    cubes = np.concatenate([on(box((0.3,) * 3, (x, 0, 0)), 3000) for x in range(7)])
    mesh = closed_surface(np.concatenate([cubes, [(3, 1, 0), (1e6, 0, 0)]]), NO_POINTS)
    assert is_closed(mesh) and mesh.body_count == 5
    np.testing.assert_allclose(mesh.extents, (6.3, 0.3, 0.3), atol=0.08)


@pytest.mark.parametrize("spread", [(1, 0, 0), (1, 1, 0), (1, 1, 1)])
@pytest.mark.parametrize("count", [3, 40])
def test_a_few_points_on_a_line_on_a_plane_or_anywhere_still_give_a_closed_surface(count, spread):
    assert is_closed(closed_surface(np.random.default_rng(0).random((count, 3)) * spread, NO_POINTS))


def test_a_clouds_mesh_has_its_colours_and_not_its_floor():
    top, floor = on(box((1, 0.1, 1)), 4000), on(box((3, 0.01, 3), (0, -1, 0)), 4000)
    points = np.concatenate([top, floor])
    source = Cloud(points, np.where(points[:, :1] < 0, RED, BLUE).astype(np.uint8))
    mesh = answer(source, on(box((0.1, 0.9, 0.1), (0.3, -0.5, 0)), 800), np.repeat([0, -1], 4000)).mesh()
    assert is_closed(mesh)
    np.testing.assert_allclose(mesh.bounds, [(-0.5, -0.95, -0.5), (0.5, 0.05, 0.5)], atol=0.03)
    colours = mesh.visual.vertex_colors[:, :3]
    assert (colours[mesh.vertices[:, 0] < -0.1] == RED).all() and (colours[mesh.vertices[:, 0] > 0.1] == BLUE).all()


def test_a_mesh_keeps_its_triangles_but_for_a_replaced_part():
    top = box((1, 0.1, 1))
    source = as_cloud(top + box((0.1, 0.8, 0.1), (0, -0.5, 0)))
    legs = np.concatenate([on(box((0.06, 0.8, 0.06), (x, -0.47, 0)), 600) for x in (-0.4, 0.4)])
    [untouched] = answer(source, on(box((0.2, 0.01, 0.2), (0, 0.07, 0)), 300)).meshes().values()
    assert len(untouched.faces) == 24
    done = answer(source, legs, kept=source.points[:, 1] > -0.07)
    meshes = done.meshes()
    assert list(meshes) == ["input", "new_leg"]
    np.testing.assert_array_equal(meshes["input"].triangles, top.triangles)
    assert is_closed(meshes["new_leg"]) and meshes["new_leg"].body_count == 2
    assert meshes["new_leg"].bounds[1, 1] == pytest.approx(-0.05, abs=0.02)
    assert len(done.mesh().faces) == 12 + len(meshes["new_leg"].faces)
    with pytest.raises(partlab.PartlabError, match="nothing of the object"):
        replace(done, labels=np.full_like(done.labels, -1)).mesh()


@pytest.mark.parametrize(("flag", "suffix"), [("--mesh", "obj"), ("--mesh-format=glb", "glb")])
def test_the_command_writes_a_closed_coloured_mesh_in_map_coordinates(tmp_path, refused, flag, suffix):
    scan = generate("chair", 8, 3000).points + np.array([4e5, 0, 5e6])
    write_cloud(tmp_path / "scan.ply", Cloud(scan, np.full(scan.shape, RED, np.uint8)))
    arguments = ["complete", "furniture", flag, str(tmp_path / "scan.ply"), "-o", str(tmp_path / "out.ply"), "--up=y"]
    (path := tmp_path / f"out.{suffix}").write_text("mine")
    assert "would be replaced" in refused(*arguments)
    assert main([*arguments, "--overwrite"]) == 0
    [mesh] = trimesh.load_scene(path).dump()
    assert is_closed(mesh) and (mesh.visual.vertex_colors[:, :3] == RED).all()
    assert np.quantile(KDTree(mesh.vertices).query(scan)[0], 0.9) < 0.03


@pytest.mark.parametrize("suffix", ["obj", "glb"])
def test_the_command_adds_named_parts_to_a_mesh_file(tmp_path, suffix):
    chair = box((0.45, 0.06, 0.45), (0, 0.45, 0)) + box((0.45, 0.45, 0.04), (0, 0.71, -0.2))
    chair.export(tmp_path / "chair.off")
    arguments = ["furniture", tmp_path / "chair.off", "-o", tmp_path / "out.ply", "--up=y", "--category=chair"]
    assert main(["complete", *map(str, arguments), "--prompt=legs", "--mesh-format", suffix]) == 0
    objects = trimesh.load_scene(tmp_path / f"out.{suffix}", split_objects=True, group_material=False).geometry
    np.testing.assert_allclose(objects["input"].triangles, chair.triangles, atol=1e-6)
    assert is_closed(objects["new_leg"])
