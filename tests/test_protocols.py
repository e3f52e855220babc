"""One rule for every method."""

import json
import shutil
from dataclasses import replace

import layouts
import numpy as np
import pytest
from conftest import SMOKE, reopen, results

import partlab
from partlab import ops
from partlab.cli import main
from partlab.data import PartData, ScanData
from partlab.data.sensor import TensorRandom
from partlab.files import Cloud, write_cloud
from partlab.protocols import Answer, Evaluation, Method, PipelineMethod, Request
from partlab.protocols.benchmarks import PartRemoval, ScanCompletion
from partlab.protocols.export import read_export, write_export
from partlab.shapes import furniture, vocabulary
from partlab.shapes.frames import Frame
from partlab.shapes.prompts import split_words, style_words


class Function(Method):
    def __init__(self, function):
        self.function = function

    def answer(self, requests, count, hedge):
        return [Answer(self.function(request.case)) for request in requests]


def means(protocol, function):
    return Evaluation(protocol).run(Function(function)).means


@pytest.fixture(scope="module")
def parts():
    return PartRemoval.of(PartData(builtin_shapes=24), "test")


@pytest.fixture(scope="module")
def scans():
    return ScanCompletion.of(ScanData(builtin_shapes=24), "test")


def test_more_points_earn_nothing(parts):
    def noisy(count):
        rng = np.random.default_rng(0)
        return lambda case: case.missing[rng.integers(1024, size=count)] + rng.normal(0, 0.04, (count, 3))

    few, many = (means(parts, noisy(count)) for count in (1024, 16384))
    assert many["part_ucd_l1_gt_to_pred"] == pytest.approx(few["part_ucd_l1_gt_to_pred"], rel=0.05)


def test_repeating_the_input_changes_no_part_score(parts):
    alone = means(parts, lambda case: case.resampled)
    assert means(parts, lambda case: np.concatenate([case.input, case.resampled])) == pytest.approx(alone)


def test_on_scans_every_method_is_scored_alone_and_merged_with_the_scan(scans):
    speck = means(scans, lambda case: case.input[:1])
    assert speck["merged_cd_l1_half"] == pytest.approx(speck["input/merged_cd_l1_half"], rel=0.02)
    assert speck["cd_l1_half"] > 3 * speck["merged_cd_l1_half"]


@pytest.mark.parametrize("frame", ["input", "dataset"])
def test_unseen_f_takes_a_methods_whole_answer_and_a_simulated_scans_whole_shape(frame):
    protocol = ScanCompletion.of(ScanData(builtin_shapes=24, frame=frame), "test")
    case = protocol.cases.build(0)
    assert len(case.surface) > len(case.truth) == 2048
    np.testing.assert_allclose(case.surface[-2048:], case.truth, atol=1e-6)
    whole, sample = (
        protocol.score(Function(lambda _, cloud=cloud: cloud), [case], brief=True)[0].scores
        for cloud in (case.surface, case.truth)
    )
    assert whole["unseen_f"] == 1 > sample["unseen_recall"] and "spoiled" not in whole


def test_doing_nothing_finds_nothing_and_spoils_nothing_and_spoiling_is_tried_on_the_truth(scans):
    case = scans.cases.build(0)
    without_truth = replace(case, truth=None, surface=None)
    idle, untold = scans.score(Function(lambda case: np.empty((0, 3))), [case, without_truth], brief=False)
    assert idle.scores["unseen_f"] == idle.scores["input/unseen_f"] == idle.scores["spoiled"] == 0
    assert idle.scores["cd_l2"] == idle.scores["input/cd_l2"] and all("cut_out" in name for name in untold.scores)
    meddling = Function(lambda given: given.input + (len(given.input) == len(case.surface)))
    assert scans.score(meddling, [case], brief=False)[0].scores["spoiled"] == 1


def test_an_export_gives_the_unseen_f_of_test_and_none_without_its_surfaces(scans, tmp_path):
    def half_right(case):
        return case.surface[::2] + np.random.default_rng(0).normal(0, 0.03, case.surface[::2].shape)

    write_export(scans, out := tmp_path / "out")
    exported = read_export(out / "truths").protocol.cases
    tested = []
    for number, name in enumerate(scans.cases.names):
        case = scans.cases.build(number)
        tested.append(scans.score(Function(half_right), [case], brief=True)[0].scores["unseen_f"])
        scale = np.ptp(exported.build(number).surface[:, 1]) / np.ptp(case.surface[:, 1])
        answer = (half_right(case) - case.surface[0]) * scale + exported.build(number).surface[0]
        write_cloud(tmp_path / f"mine/{name}.ply", Cloud(answer))
    assert main(["score", str(tmp_path / "mine"), str(out / "truths"), "-o", str(tmp_path / "run")]) == 0
    scored = results(tmp_path / "run")["metrics"]
    assert 0.5 < scored["unseen_f"] == pytest.approx(np.mean(tested), abs=1e-3) and "spoiled" not in scored
    shutil.rmtree(out / "surfaces")
    older = read_export(out / "truths").protocol
    assert "unseen_f" not in older.score(Function(lambda case: case.truth), [older.cases.build(0)], True)[0].scores


def test_partflow_gets_none_of_the_scans_points_that_other_methods_do_not(trained, tmp_path):
    run = shutil.copytree(trained("partflow_chair"), tmp_path / "run")
    assert main(reopen("test", run, "--data.benchmark=scans")) == 0
    with np.load(run / "clouds.npz") as clouds:
        pairs = list(zip(clouds["input"], clouds["output"], strict=True))
    shared = [np.mean([tuple(point) in set(map(tuple, scan)) for point in output[:50]]) for scan, output in pairs]
    # A case to which it adds nothing is answered by the scan, as for any method.
    assert min(shared) == 0 and results(run)["protocol"]["points"] == 2048


@pytest.mark.parametrize(("experiment", "protocol"), [("pcn_chair", "parts"), ("pcn_scans_chair", "scans")])
def test_a_models_answers_as_files_score_what_test_gave(trained, tmp_path, request, experiment, protocol):
    run = shutil.copytree(trained(experiment), tmp_path / "run")
    protocol = request.getfixturevalue(protocol)
    assert main(reopen("test", run)) == 0
    out = tmp_path / "out"
    assert main(["export", f"--config=experiments/{experiment}.yaml", *SMOKE, "-o", str(out)]) == 0
    method = PipelineMethod(partlab.load(run).pipeline)
    for number, name in enumerate(protocol.cases.names):
        case = protocol.cases.build(number)
        case.input = partlab.read_points(out / f"inputs/{name}.ply")
        write_cloud(tmp_path / f"mine/{name}.ply", Cloud(method([Request(case)], 1024)[0].points))
    assert main(["score", str(tmp_path / "mine"), str(out / "truths"), "-o", str(tmp_path / "scored")]) == 0
    scored, tested = (results(folder)["metrics"] for folder in (tmp_path / "scored", run))
    assert len(scored) > 15 and scored == pytest.approx({name: tested[name] for name in scored}, rel=0.02, abs=1e-4)


def test_scoring_another_method_into_a_folder_keeps_nothing_of_the_first(tmp_path, refused):
    assert main(["export", "--config=experiments/ppcc_chair.yaml", *SMOKE, "-o", str(out := tmp_path / "out")]) == 0
    run = tmp_path / "run"
    assert main(["score", str(out / "inputs"), str(out / "truths"), "-o", str(run)]) == 0
    first = results(run)
    assert main(["score", str(out / "truths"), str(out / "truths"), "-o", str(run)]) == 0
    assert results(run)["metrics"]["emd"] < 1e-5 < first["metrics"]["emd"]
    assert [json.loads(path.read_text()) for path in run.glob("results_*.json")] == [first]
    layouts.write(theirs := tmp_path / "paper/results.json", {"mine": 1})
    assert "--overwrite" in refused("score", out / "inputs", out / "truths", "-o", theirs.parent)
    assert json.loads(theirs.read_text()) == {"mine": 1}


def test_score_refuses_points_that_are_not_finite_and_samples_of_two_runs(tmp_path, refused):
    points = layouts.CHAIRS[0].points
    for folder in ("mine", "true"):
        write_cloud(tmp_path / f"{folder}/a.npy", Cloud(points))
    np.save(tmp_path / "mine/a.npy", np.where(np.arange(600)[:, None] < 9, np.nan, points))
    assert "9 points are not finite" in refused("score", tmp_path / "mine", tmp_path / "true")
    np.save(tmp_path / "mine/a_1.npy", points)
    assert "different runs" in refused("score", tmp_path / "mine", tmp_path / "true")


def test_the_floor_is_never_zero_and_is_what_a_fresh_sample_scores(tmp_path, parts):
    layouts.partnet_h5(tmp_path)
    sparse = Evaluation(PartRemoval.of(PartData(source=str(tmp_path)), "test")).run(Function(lambda case: case.input))
    assert sparse.columns["floor/part_cd_l2"].min() > 1e-5

    def fresh(case):
        chair = furniture.generate("chair", int(case.name.split("-")[1]), 8192)
        # Another draw is centred on its own box, so the first draw's frame is put back.
        dense = furniture.generate("chair", int(case.name.split("-")[1]), 200_000)
        points = dense.points * np.ptp(chair.points, axis=0) / np.ptp(dense.points, axis=0)
        return points[dense.labels == case.parts[0]][: min(1024, (chair.labels == case.parts[0]).sum())]

    found = means(parts, fresh)
    assert found["floor/part_cd_l2"] == pytest.approx(found["part_cd_l2"], rel=0.15)


def test_no_held_out_word_shares_a_stem_with_a_word_of_training():
    styles = {style for name in furniture.DESIGNERS for n in range(150) for style in design_styles(name, n)}
    groups = [*vocabulary.SYNONYMS.values(), *vocabulary.STYLE_SYNONYMS.values(), vocabulary.UNSHAPING]
    trained = set(split_words(" ".join(word for group in (*groups, *map(style_words, styles)) for word in group)))
    assert {"sloping", "arched"} <= trained
    for word in vocabulary.HELD_OUT.values():
        assert not any(known[:5] == word[:5] or known in vocabulary.stems(word) for known in trained), word


def design_styles(category, number):
    design = furniture.DESIGNERS[category](furniture.DesignSampler(np.random.default_rng(number)))
    return [piece.style for piece in design.values()]


def test_a_word_that_own_prompts_teach_is_not_held_out(tmp_path):
    (tmp_path / "own.csv").write_text("chair-0,back,a Lofty back")
    protocol = PartRemoval.of(PartData(prompts=str(tmp_path / "own.csv"), builtin_shapes=24), "test")
    assert vocabulary.HELD_OUT.keys() - protocol.held_out_words.keys() == {"tall"}


def test_the_papers_crop_keeps_a_quarter_to_three_quarters_of_a_shape_with_its_points_and_labels():
    data = ScanData(builtin_shapes=24, occlusion="crop", frame="dataset", batch_size=8)
    points, labels, _ = drawn = data.draw(np.random.default_rng(0))
    partial, partial_labels, *_ = data.build(drawn, TensorRandom(0), points.shape[1])
    distances, rows = (found[..., 0] for found in ops.knn(partial, Frame.cube(points).enter(points), 1))
    assert distances.max() < 1e-6 and (labels.gather(1, rows) == partial_labels).all()
    assert all(0.2 < len(kept.unique()) / points.shape[1] < 0.8 for kept in rows)


def test_the_papers_frame_clips_a_scan_to_its_truths_cube(tmp_path):
    layouts.scans(tmp_path)
    scan = partlab.read_points(tmp_path / "test/10.xyz")
    write_cloud(tmp_path / "test/10.xyz", Cloud(np.concatenate([scan, scan[:20] + 5])))
    data = ScanData(scans=partlab.data.sources.Source(str(tmp_path), up="z", front="-y"), frame="dataset")
    clipped = ScanCompletion.of(data, "test").cases.build(0).input
    assert len(clipped) == len(scan) and np.abs(clipped).max() <= 1.0001
