"""Inference, with smoke models: these tests check frames, files and refusals, not quality."""

import json
import shutil
import subprocess
import sys
import warnings

import layouts
import numpy as np
import pytest
import torch
import trimesh
from conftest import fit, reopen
from layouts import z_up
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import partlab
from partlab import InputWarning, PartlabError
from partlab.cli import main
from partlab.data import PartData
from partlab.files import Cloud, write_cloud
from partlab.inference.cleaning import object_rows
from partlab.inference.records import Options
from partlab.metrics import ChamferL2
from partlab.nets.segmenter import Segmentation
from partlab.protocols.benchmarks import PartRemoval
from partlab.shapes.furniture import generate

pytestmark = pytest.mark.filterwarnings("ignore::partlab.InputWarning")
POSE = ("--up", "y", "--front", "+z")


@pytest.fixture(scope="module")
def p2m2(trained):
    return partlab.load(trained("p2m2_chair"))


def complete(run, *arguments):
    return main(["complete", str(run), *map(str, arguments)])


@pytest.mark.parametrize("experiment", ["p2m2_chair", "ppcc_chair"])
@pytest.mark.parametrize(
    ("change", "up"),
    [(lambda p: p + 1e6, "y"), (lambda p: p * 1e-3, "y"), (lambda p: p * 1e3, "y"), (z_up, "z")],
    ids=["moved", "shrunk", "grown", "z up"],
)
def test_the_result_changes_just_as_the_input_does(trained, legless, experiment, change, up):
    model = partlab.load(trained(experiment))
    prompt = "sled legs" if model.planner.phrasebooks else None
    [plain], [changed] = (
        model.complete(legless, prompt, up="y"),
        model.complete(change(legless), prompt, up=up),
    )
    assert np.array_equal(changed.points[~changed.generated], change(legless)) and changed.generated.sum() >= 1024
    assert np.abs(changed.points - change(plain.points)).max() < 1e-4 * np.ptp(changed.points, axis=0).max()
    assert np.array_equal(plain.labels, changed.labels)


def test_a_test_case_in_a_file_gives_what_the_test_loop_gave(trained, tmp_path):
    run, case = (
        shutil.copytree(trained("p2m2_chair"), tmp_path / "run"),
        PartRemoval.of(PartData(builtin_shapes=24), "test").cases.build(3),
    )
    assert main(reopen("test", run)) == 0
    write_cloud(tmp_path / "case.ply", Cloud(case.input))
    assert complete(run, tmp_path / "case.ply", "-o", tmp_path / "out.npy", "--prompt", case.prompt, *POSE) == 0
    new = torch.tensor(np.load(tmp_path / "out.npy")[1024:, :3], dtype=torch.float32)
    scored = np.genfromtxt(run / "cases.csv", delimiter=",", names=True)["part_cd_l2"][3]
    assert float(ChamferL2()(new[None] / 2, torch.tensor(case.missing)[None] / 2)) == pytest.approx(scored, rel=1e-4)


def test_prompts_and_samples_change_the_answer_and_a_seed_repeats_it(p2m2, legless):
    def new(prompt, **options):
        return [done.points[done.generated] for done in p2m2.complete(legless, prompt, "y", "+z", **options)]

    first, second = new("long legs", samples=2, seed=4)
    assert not np.allclose(first, second) and not np.allclose(first, new("short legs", seed=4)[0])
    assert np.array_equal(second, new("long legs", samples=2, seed=4)[1])


@pytest.mark.parametrize("count", [100, 5000])
def test_new_points_come_at_the_chosen_density(p2m2, legless, count):
    [done] = p2m2.complete(legless, "legs", "y", "+z", new_points=count)
    assert len(np.unique(done.points[done.generated], axis=0)) == count and set(done.labels[done.generated]) == {2}


@pytest.fixture
def knowing(p2m2, monkeypatch):
    """The model with a segmenter that is right about a chair made of a seat and a back."""
    monkeypatch.setattr(
        "partlab.inference.model.part_logits", lambda _, points: np.eye(4)[(points[:, 1] < 0).astype(int)]
    )
    return p2m2


def test_without_a_prompt_the_missing_usual_parts_are_added(knowing, legless):
    assert knowing.complete(legless, up="y", front="+z")[0].prompt == "legs"


def test_a_caption_is_applied_to_what_is_missing(knowing, legless):
    assert knowing.complete(legless, "a tall back and long metal legs", "y", "+z")[0].prompt == "long legs"


def test_replace_removes_the_part_first(knowing, legless):
    with warnings.catch_warnings(record=True, action="always") as cautions:
        knowing.complete(legless, "low back", "y", "+z")
    assert any("--replace back" in str(caution.message) for caution in cautions)
    [done] = knowing.complete(legless, "low back", "y", "+z", replace="backrest")
    assert np.array_equal(done.points[~done.generated], legless[done.kept]) and 0 < done.kept.sum() < len(legless)
    assert 0 not in done.labels[~done.generated] and set(done.labels[done.generated]) == {0}


@pytest.mark.parametrize(("verdict", "message"), [((0.1, 0.8, 0.1), "up axis"), ((0.1, 0.1, 0.8), "whole room")])
def test_an_input_that_the_model_cannot_explain_is_called_out(p2m2, legless, monkeypatch, verdict, message):
    monkeypatch.setattr(
        p2m2.pipeline.segmenter,
        "find_pose",
        lambda p: (torch.zeros(len(p)), torch.tensor([verdict] * len(p))),
    )
    with pytest.warns(InputWarning, match=message):
        p2m2.segment(legless, up="y")
    with pytest.raises(PartlabError, match="--up y or --up z"):
        p2m2.segment(legless)


@pytest.mark.parametrize("is_floor", [True, False])
def test_strays_go_and_a_bottom_layer_goes_only_if_the_segmenter_calls_it_floor(p2m2, monkeypatch, is_floor):
    rng, chair, segmenter = (
        np.random.default_rng(0),
        layouts.CHAIRS[0].points.astype(float),
        p2m2.pipeline.segmenter,
    )
    floor = rng.uniform(-1, 1, (900, 3)) * [1, 0.003, 1] + [0, chair[:, 1].min(), 0]
    strays = rng.uniform(2, 9, (20, 3))
    logits = torch.tensor([0, 0, 0, 0, 9.0 if is_floor else -9.0])
    monkeypatch.setattr(segmenter, "predict", lambda p: Segmentation(logits.expand(*p.shape[:2], 5), None, None))
    kept = np.isin(np.arange(1520), object_rows(np.concatenate([chair, floor, strays]), segmenter)[0])
    assert (
        kept[:600].mean() > 0.9
        and kept[600:1500].mean() == pytest.approx(1 - is_floor, abs=0.01)
        and not kept[1500:].any()
    )


def test_swapping_a_part_changes_that_part(trained, legless, monkeypatch):
    model = partlab.load(trained("ppcc_chair"))
    monkeypatch.setattr(model.pipeline, "decompose", lambda points: (points[..., 1] < 0).long())
    (own, labels), (swapped, new_labels) = (
        model.swap_part(legless, donor, "back", "y", "+z") for donor in (legless, layouts.CHAIRS[1].points)
    )
    assert own.shape == (2048, 3) and not np.allclose(own[labels == 0].mean(0), swapped[new_labels == 0].mean(0))
    assert np.allclose(own[labels == 1].mean(0), swapped[new_labels == 1].mean(0), atol=2e-3)


def test_unusable_requests_are_refused(p2m2, trained, legless):
    with pytest.raises(PartlabError, match=r"name one of back, seat, leg, armrest, as in: '\w+ back'"):
        p2m2.complete(legless, "a lampshade")
    with pytest.raises(PartlabError, match="takes no prompt"):
        partlab.load(trained("ppcc_chair")).complete(legless, "legs")
    with pytest.raises(PartlabError, match="cannot complete"):
        partlab.load(trained("segment_chair")).complete(legless)
    with pytest.raises(PartlabError, match="only 1 distinct"):
        p2m2.complete(np.zeros((500, 3)), "legs")
    with pytest.raises(PartlabError, match="up must be"):
        p2m2.complete(legless, "legs", up="sky")


def test_a_folder_goes_on_past_bad_files_keeps_colours_and_sets_the_status(trained, tmp_path, legless, capsys):
    colours = np.random.default_rng(0).integers(0, 256, legless.shape).astype(np.uint8)
    write_cloud(tmp_path / "in/room/good.pcd", Cloud(legless, colours))
    write_cloud(tmp_path / "in/few.xyz", Cloud(legless[:5]))
    (tmp_path / "in/empty.ply").touch()
    status = complete(
        trained("p2m2_chair"),
        tmp_path / "in",
        "-o",
        tmp_path / "out",
        "--prompt=legs",
        "--samples=2",
        "--preview",
        *POSE,
    )
    error = capsys.readouterr().err
    assert status == 1 and "empty.ply: the file is empty" in error and "few.xyz: only 5" in error
    assert sorted(path.name for path in (tmp_path / "out").rglob("good*")) == [
        "good.png",
        "good_1.ply",
        "good_2.ply",
    ]
    written = trimesh.load(tmp_path / "out/room/good_1.ply").metadata["_ply_raw"]["vertex"]["data"]
    assert written["generated"].tolist() == [0] * len(legless) + [1] * 1024
    assert np.array_equal(written["green"][: len(legless)], colours[:, 1]) and np.array_equal(
        written["x"][: len(legless)], legless[:, 0]
    )


def test_an_input_is_never_replaced(trained, tmp_path, legless, refused):
    write_cloud(path := tmp_path / "in/scan.ply", Cloud(legless))
    (tmp_path / "link").symlink_to(path.parent)
    before = path.read_bytes()
    for output in (path, path.parent, tmp_path / "link/scan.ply"):
        assert "would be replaced" in refused("complete", trained("ppcc_chair"), path, "-o", output, *POSE)
    assert path.read_bytes() == before


def test_a_segmented_folder_trains_and_is_marked_model_labelled(trained, tmp_path):
    layouts.folder(tmp_path / "plain", labelled=False)
    assert (
        main(
            [
                "segment",
                str(trained("segment_chair")),
                str(tmp_path / "plain"),
                "-o",
                str(tmp_path / "labelled"),
                "--up=z",
            ]
        )
        == 0
    )
    run = fit("segment_chair", tmp_path, "--data.source", tmp_path / "labelled")
    assert partlab.load(run).about["data"]["labels"] == ["model-labelled"]


def test_info_tells_what_a_model_knows(trained, capsys):
    assert main(["info", str(trained("p2m2_chair"))]) == 0
    out = " ".join(capsys.readouterr().out.split())
    assert all(text in out for text in ("chair", "2 leg", "built-in generated furniture", "part_cd_l2=", "tall back"))


def test_completing_imports_no_training_library(trained, tmp_path, legless):
    write_cloud(tmp_path / "scan.ply", Cloud(legless))
    arguments = [
        "complete",
        str(trained("p2m2_chair") / "model.safetensors"),
        "scan.ply",
        "-o",
        "out.xyz",
        "--prompt=legs",
        *POSE,
    ]
    script = f"import sys; from partlab.cli import main; main({arguments})\n"
    script += "print(sys.modules.keys() & {'lightning', 'transformers', 'wandb'})"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.stdout.splitlines()[-1] == "set()" and (tmp_path / "out.xyz").exists()


TAMPERING = {
    "foreign class": (
        lambda r: r["blueprint"]["modules"]["segmenter"].update(kind="os.system"),
        "not one of partlab's",
    ),
    "huge": (
        lambda r: r["blueprint"]["modules"]["segmenter"]["arguments"]["dims"].update(global_width=200_000),
        "damaged",
    ),
    "newer": (lambda r: r.update(format=99), "upgrade partlab"),
}


@pytest.mark.parametrize("name", [*TAMPERING, "cut off"])
def test_a_tampered_or_damaged_model_file_is_refused(trained, tmp_path, name):
    original, path = trained("segment_chair") / "model.safetensors", tmp_path / "model.safetensors"
    change, message = TAMPERING.get(name, (None, "damaged"))
    with safe_open(original, "pt") as file:
        record = json.loads(file.metadata()["partlab"])
    if change:
        change(record)
        save_file(load_file(original), path, {"partlab": json.dumps(record)})
    else:
        path.write_bytes(original.read_bytes()[:-100])
    with pytest.raises(PartlabError, match=message):
        partlab.load(path)


@pytest.mark.parametrize("experiment", ["partflow_chair", "pcn_chair"])
def test_bf16_changes_an_answer_only_by_rounding(trained, legless, monkeypatch, experiment):
    model, prompt = partlab.load(trained(experiment)), "lanky legs" if experiment == "partflow_chair" else None
    monkeypatch.setattr("partlab.inference.precision.has_bf16", lambda _: True)
    answers = []
    for model.pipeline.network.size in ("paper", "smoke"):
        with warnings.catch_warnings(action="ignore"):
            answers.append(np.sort(model.complete(legless, prompt, "y", "+z")[0].points, 0))
    assert 0 < np.abs(answers[0] - answers[1]).mean() < 0.01


def test_a_depth_frames_invalid_pixels_do_not_crowd_out_the_object(p2m2):
    chair = generate("chair", 2, 6000).points + 5
    frame = np.zeros((300_000, 3))
    frame[::50] = chair
    [placed] = p2m2.prepare([Cloud(frame)], Options(up="y", front="+z"))
    assert len(placed.placement.points) > 0.9 * len(chair)
