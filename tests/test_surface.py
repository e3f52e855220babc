"""The surface stage: its simulated scans, its grid, and training it on one's own shapes."""

import numpy as np
import pytest
import torch
from conftest import fit, fit_arguments, reopen, results
from hypothesis import given, settings
from hypothesis import strategies as st

import partlab
from partlab.cli import main
from partlab.data.depth_camera import look, point_spacing
from partlab.data.outer_surface import outer_points
from partlab.files import Cloud, write_cloud
from partlab.nets.surface.volume import GRID_CHANNELS, Volume
from partlab.shapes.frames import quaternion_matrices, rotation_matrices, turn
from partlab.shapes.furniture import generate

quick = settings(max_examples=15, deadline=None, derandomize=True)


def sphere(count, radius):
    return radius * torch.nn.functional.normalize(torch.randn(count, 3), dim=-1)


def test_a_camera_sees_the_near_side_and_nothing_through_it():
    points = sphere(16000, 0.9)[None]
    spacing = point_spacing(points, torch.tensor([16000]))
    assert spacing.item() == pytest.approx((4 * np.pi * 0.9**2 / 16000) ** 0.5, rel=0.15)
    seen = look(points, spacing, torch.zeros(1), torch.zeros(1), torch.tensor([4.0]), 1.5).seen[0]
    assert seen[points[0, :, 2] > 0.6].float().mean() > 0.97
    assert seen[points[0, :, 2] < -0.1].float().mean() < 0.002


def test_a_camera_loses_grazing_surfaces_but_not_thin_rods():
    ball = sphere(16000, 0.9)[None]
    rod = (torch.rand(1, 16000, 3) - 0.5) * torch.tensor([0.02, 1.6, 0.02])
    camera = (torch.tensor([[0.025]]), torch.zeros(1), torch.zeros(1), torch.tensor([50.0]), 1.5)
    kept_ball, kept_rod = (look(c, *camera, torch.ones(1, 1)).seen[0] for c in (ball, rod))
    cosines = ball[0, :, 2] / 0.9
    grazing = (cosines > 0.45) & (cosines < 0.55)
    assert kept_ball[grazing].float().mean() < 0.2 < 0.7 < look(ball, *camera).seen[0][grazing].float().mean()
    assert kept_ball[cosines > 0.9].float().mean() > 0.95 and kept_rod.float().mean() > 0.95


def test_inner_faces_are_not_learned():
    order = torch.randperm(16000)
    outer = outer_points(torch.cat([sphere(12000, 1), sphere(4000, 0.6)])[order].numpy())
    assert outer[order < 12000].mean() > 0.99 and outer[order >= 12000].mean() < 0.05


@quick
@given(st.integers(0, 2**31), st.sampled_from([8, 16, 40]))
def test_a_points_voxel_leads_back_to_it_and_the_mirror_channel_is_its_image(seed, side):
    torch.manual_seed(seed)
    points = torch.rand(2, 50, 3) * torch.rand(2, 1, 3).add(0.1) + torch.randn(2, 1, 3)
    volume = Volume(torch.stack(points.aminmax(dim=1), 1), torch.tensor([False, True]))
    voxels, within = volume.voxels(points, side)
    torch.testing.assert_close(volume.centres(voxels, side, within.mT), points, atol=1e-5, rtol=0)
    centres = volume.centres(voxels, side)
    image = volume.frame.leave(volume.frame.enter(centres) * torch.tensor([-1, 1, 1]))
    channels = volume.draw(points, side).reshape(2, GRID_CHANNELS, -1)
    torch.testing.assert_close(channels[:, 0], volume.occupancy(points, side))
    torch.testing.assert_close(channels[:, 4], volume.occupancy(image, side))
    assert not volume.occupancy(points + 10, side).any()


@quick
@given(st.integers(0, 2**31))
def test_rotations_agree_with_scipy_and_with_turn(seed):
    from scipy.spatial.transform import Rotation

    torch.manual_seed(seed)
    quaternions, points, angles = torch.randn(4, 4), torch.randn(4, 5, 3), torch.randn(4)
    expected = Rotation.from_quat(quaternions.roll(-1, 1)).as_matrix()
    np.testing.assert_allclose(quaternion_matrices(quaternions), expected, atol=1e-5)
    torch.testing.assert_close(points @ rotation_matrices(angles[:, None] * torch.eye(3)[1]).mT, turn(points, angles))


def test_it_learns_from_unlabelled_folders_of_several_kinds(tmp_path, trained, refused):
    for kind, folder in (("chair", "Chair"), ("bin", "trash_bin"), ("tv", "gadget")):
        for number, split in enumerate(("train", "train", "val", "test")):
            write_cloud(tmp_path / "data" / folder / split / f"{number}.ply", Cloud(generate(kind, 90 + number).points))
    upstream = f"--upstream.segmenter={trained('segment_chair')}"
    assert "up: z" in refused(
        *fit_arguments("surface_furniture", tmp_path, upstream, "--data.source", tmp_path / "data")
    )
    run = fit("surface_furniture", tmp_path, upstream, f"--data.source={{path: {tmp_path / 'data'}, up: y}}")
    assert main(reopen("test", run)) == 0
    assert results(run)["count"] == 3 and {"unseen_f", "spoiled"} <= results(run)["metrics"].keys()
    assert "bin-3" in (run / "cases.csv").read_text()
    assert {"chair", "stool", "other"} <= set(partlab.load(run).categories)


@pytest.mark.filterwarnings("ignore::partlab.InputWarning")
def test_a_category_of_ones_own_needs_neither_labels_nor_a_segmenter(tmp_path, legless):
    for number, split in enumerate(("train", "train", "val")):
        write_cloud(tmp_path / "data" / split / f"{number}.ply", Cloud(generate("tub", number).points))
    source = f"--data.source={{path: {tmp_path / 'data'}, up: y}}"
    run = fit("surface_boat", tmp_path, source, "--model.network.threshold=0")
    assert not list(tmp_path.glob("segment*"))
    model = partlab.load(run)
    [done] = model.complete(legless)
    assert done.category == "boat" and done.generated.any() and done.confidence.shape == done.generated.shape
    with pytest.raises(partlab.PartlabError, match="takes no prompt"):
        model.complete(legless, prompt="long legs")
