"""The shipped model, on generated furniture of the test split."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import fit
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import partlab
from partlab import weights
from partlab.cli import main
from partlab.data.depth_camera import look
from partlab.files import Cloud, write_cloud
from partlab.metrics import is_spoiled, unseen_scores
from partlab.shapes.frames import axis_vector
from partlab.shapes.furniture import generate

EXAMPLE = Path(__file__).parents[1] / "examples/scan.ply"
BACK, SEAT, LEG, ARMREST = range(4)
pytestmark = pytest.mark.filterwarnings("ignore::partlab.InputWarning")


@pytest.fixture(scope="module")
def model():
    return partlab.load("furniture")


def shape(category, number=0):
    return generate(category, 3 * number + 2, 12000)


def styled(style):
    """A dining chair, not a lounge chair on stubs."""
    chairs = (chair for chair in (shape("chair", n) for n in range(99)) if chair.styles["leg"] == style)
    return next(chair for chair in chairs if np.ptp(chair.points[chair.labels == LEG, 1]) > 0.6)


def one_view(points, azimuth=0.7):
    view = look(torch.tensor(points)[None], *map(torch.tensor, ([[0.02]], [azimuth], [0.5], [4.0], 1.5)))
    return points[view.seen[0]]


def new_points(done, label=None):
    return done.points[done.generated & (True if label is None else done.labels == label)]


def test_it_is_small_and_checked(monkeypatch, tmp_path):
    assert weights.shipped_model().stat().st_size < 25e6
    damaged = bytearray(weights.SHIPPED_MODEL.read_bytes())
    damaged[-1] ^= 1
    (copy := tmp_path / weights.SHIPPED_MODEL.name).write_bytes(damaged)
    monkeypatch.setattr(weights, "SHIPPED_MODEL", copy)
    weights.shipped_model.cache_clear()
    with pytest.raises(partlab.PartlabError, match="checksum"):
        partlab.load("furniture")


def test_the_readmes_first_command_works_beside_a_folder_called_furniture(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "furniture").mkdir()
    assert main(["complete", "furniture", str(EXAMPLE), "-o", "whole.ply", "--preview"]) == 0
    output = capsys.readouterr()
    assert "chair" in output.out and not output.err
    cloud = partlab.read_cloud("whole.ply")
    confidence = cloud.columns["confidence"]
    assert cloud.generated.sum() > 500 and (confidence[~cloud.generated] == 1).all()
    assert 0 < confidence[cloud.generated].min() < confidence[cloud.generated].max() < 1
    assert main(["info", "furniture"]) == 0
    assert "lamp head" in capsys.readouterr().out


@pytest.mark.parametrize("category", ["chair", "table", "lamp", "bed", "sofa", "bookshelf"])
def test_it_recognises_and_completes_one_view_at_any_heading(model, category):
    turn = np.array([[0.8, 0, 0.6], [0, 1, 0], [-0.6, 0, 0.8]], np.float32)
    scores, recognised = [], []
    for number in range(3):
        truth = shape(category, number).points @ turn
        [done] = model.complete(scan := one_view(truth), up="y")
        scores += [unseen_scores(new_points(done), truth, scan)["unseen_f"]]
        recognised += [done.category == category]
    assert np.mean(scores) > 0.55 and sum(recognised) >= 2


def test_whole_objects_are_left_alone(model):
    wholes = [shape(category, number).points[:4000] for category in ("chair", "table") for number in range(5)]
    answers = [model.complete(whole, up="y")[0] for whole in wholes]
    assert sum(is_spoiled(done.points, whole) for done, whole in zip(answers, wholes, strict=True)) <= 1
    assert np.median([done.generated.sum() for done in answers]) < 100


def test_one_missing_leg_comes_back_like_the_others(model):
    chair = styled("four-leg")
    legs = chair.points[chair.labels == LEG]
    gone = (chair.labels == LEG) & (chair.points[:, 0] > 0) & (chair.points[:, 2] > legs[:, 2].mean())
    [done] = model.complete(chair.points[~gone], up="y")
    assert unseen_scores(new_points(done), chair.points, chair.points[~gone])["unseen_f"] > 0.8
    assert (done.labels[done.generated] == LEG).mean() > 0.8


def test_a_hidden_base_is_grown_whole_and_is_less_sure_than_a_mirrored_leg(model):
    chair = styled("four-leg")
    [guess] = model.complete(chair.points[chair.labels != LEG], up="y")
    [mirrored] = model.complete(chair.points[(chair.labels != LEG) | (chair.points[:, 0] < 0)], up="y")
    assert np.ptp(new_points(guess, LEG)[:, 1]) > 0.6 * np.ptp(chair.points[chair.labels == LEG, 1])
    assert guess.confidence[guess.generated].mean() < mirrored.confidence[mirrored.generated].mean() - 0.15


def test_a_prompt_steers_the_base_while_the_rest_is_completed(model):
    chair = styled("four-leg")
    scan = one_view(chair.points[chair.labels != LEG])
    middle = chair.points[chair.labels == SEAT].mean(0)[::2]

    def central_share(prompt):
        [done] = model.complete(scan, prompt, up="y")
        assert (done.labels[done.generated] != LEG).sum() > 50
        legs = new_points(done, LEG)
        halfway = legs[abs(legs[:, 1] - (legs[:, 1].min() + legs[:, 1].max()) / 2) < 0.08]
        return (np.linalg.norm(halfway[:, ::2] - middle, axis=1) < 0.18).mean()

    assert central_share("five-star swivel base") > 0.7 > 0.2 > central_share("four straight legs")


def test_a_denied_part_is_not_added_and_samples_differ(model):
    chair = styled("four-leg")
    legless = chair.points[chair.labels != LEG]
    assert not len(new_points(model.complete(legless, "no legs", up="y")[0], LEG))
    first, *others = (new_points(done) for done in model.complete(legless, "legs", up="y", samples=4))
    assert max(KDTree(first).query(other)[0].mean() for other in others) > 0.04


def test_options_that_do_not_suit_an_object_fail_that_file_alone(tmp_path, refused):
    for category in ("chair", "bookshelf"):
        write_cloud(tmp_path / "in" / f"{category}.ply", Cloud(one_view(shape(category).points)))
    complete = ("complete", "furniture", tmp_path / "in", "-o", tmp_path / "out", "--up=y")
    error = refused(*complete, "--prompt", "long legs")
    assert "bookshelf.ply" in error and "--category" in error and "1 of 2" in error
    assert [path.name for path in (tmp_path / "out").glob("*.ply")] == ["chair.ply"]
    assert "stool" in refused(*complete, "--category", "boat")


def test_files_side_by_side_get_the_answers_that_they_get_alone(model, tmp_path):
    scans = {kind: one_view(shape(kind).points) for kind in ("chair", "table", "bookshelf")}
    for kind, scan in scans.items():
        write_cloud(tmp_path / "in" / f"{kind}.ply", Cloud(scan))
    torch.set_num_threads(2)
    try:
        assert main(["complete", "furniture", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--up=y"]) == 0
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    for kind, scan in scans.items():
        [alone] = model.complete(scan, up="y")
        added = partlab.read_points(tmp_path / "out" / f"{kind}.ply")[len(scan) :]
        assert len(added) == pytest.approx(alone.generated.sum(), rel=0.05)
        assert KDTree(new_points(alone)).query(added)[0].mean() < 0.02


def test_a_prompt_for_another_kind_names_that_kind(model):
    with pytest.raises(partlab.PartlabError, match="--category chair"):
        model.complete(shape("lamp").points, "tall back", up="y")
    with pytest.warns(partlab.InputWarning, match="the prompt makes it a chair"):
        model.complete(shape("table").points, "tall back", up="y")


def test_a_given_category_decides_the_parts(model):
    [done] = model.complete(one_view(shape("table").points), up="y", category="Stool")
    assert done.category == "stool" and set(done.labels) - {-1} <= {SEAT, LEG}


def test_a_scanners_own_confidence_and_an_earlier_completions_are_kept(tmp_path):
    scan = partlab.read_points(EXAMPLE)
    write_cloud(tmp_path / "0.ply", Cloud(scan, columns={"confidence": np.full(len(scan), 7.0)}))
    for step in range(2):
        assert (
            main(["complete", "furniture", str(tmp_path / f"{step}.ply"), "-o", str(tmp_path / f"{step + 1}.ply")]) == 0
        )
    once, twice = (partlab.read_cloud(tmp_path / f"{step}.ply") for step in (1, 2))
    assert (twice.columns["input_confidence"][: len(scan)] == 7).all()
    np.testing.assert_array_equal(twice.columns["confidence"][: len(once.points)], once.columns["confidence"])


def test_it_can_be_fine_tuned_and_keeps_its_prompts(tmp_path):
    preset = tmp_path / "brief.yaml"
    preset.write_text("size: small\ndata: {init_args: {steps_per_epoch: 1, val_cases: 1, builtin_shapes: 4}}")
    run = fit("surface_furniture", tmp_path, "--config", preset, "--init_from=furniture", "--trainer.max_epochs=1")
    chair = styled("four-leg")
    [done] = partlab.load(run).complete(chair.points[chair.labels != LEG], "sled base", up="y")
    assert len(new_points(done, LEG)) > 100


def tilted(points, seed):
    """In a camera's frame, and its up vector there."""
    rotation = Rotation.random(random_state=seed).as_matrix()
    return points @ rotation.T, rotation[:, 1]


def test_a_chair_is_levelled_from_any_direction(model):
    errors = []
    for number in range(1, 6):
        scan, up = tilted(one_view(shape("chair", number).points), number)
        [done] = model.complete(scan)
        errors.append(np.degrees(np.arccos(axis_vector(done.up, "up") @ up)))
    assert np.median(errors) < 6 and max(errors) < 20
    assert axis_vector(model.complete(scan, up=up)[0].up, "up") == pytest.approx(up, abs=1e-3)


def test_a_slight_tilt_from_y_is_left_with_a_warning_that_gives_the_true_up(model):
    rotation = Rotation.from_euler("z", 14, degrees=True).as_matrix()
    with pytest.warns(partlab.InputWarning, match="tilted") as caught:
        [done] = model.complete(one_view(styled("four-leg").points) @ rotation.T)
    suggested = re.search(r"--up=(\S+)", str(caught[0].message))[1]
    assert done.up == "y" and axis_vector(suggested, "up") @ rotation[:, 1] > np.cos(np.radians(4))


def test_a_table_is_not_stood_on_its_top(model):
    for number in range(4):
        assert model.complete(one_view(shape("table", number).points))[0].up == "y"


def test_hidden_feet_end_on_a_tilted_floor_that_is_seen(model):
    chair = styled("four-leg").points
    height = chair[:, 1].min()
    floor = np.random.default_rng(0).uniform(-1.1, 1.1, (2500, 3)) * [1, 0.002, 1] + [0, height, 0]
    scan, up = tilted(np.concatenate([one_view(chair[chair[:, 1] > height + 0.3]), floor]), 1)
    [done] = model.complete(scan)
    assert (done.labels[len(scan) - len(floor) : len(scan)] == -1).all()
    assert -0.01 < (new_points(done) @ up).min() - height < 0.04
