"""Supervised completion, on a user's pairs and on generated data in the layouts of PCN, ShapeNet-55 and MVP."""

import csv

import layouts
import numpy as np
import pytest
import torch
from conftest import SMOKE, fit, fit_arguments, reopen, results
from test_reports import report

import partlab
from partlab import PartlabError, ops
from partlab.cli import main
from partlab.data import PairData
from partlab.protocols import Answer, Evaluation, Method
from partlab.protocols.benchmarks import PAIR_PROTOCOLS

NETWORKS = ("pcn", "foldingnet", "topnet", "snowflake", "pmpnet", "knn", "pointr")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("benchmarks")
    for name in ("pcn", "shapenet55", "mvp", "pairs"):
        getattr(layouts, name)(root / name)
    layouts.mvp(root / "older_mvp", older=True)
    return root


class Unchanged(Method):
    def answer(self, requests, count, hedge):
        return [Answer(request.case.input) for request in requests]


def protocol_of(folder, split="test", **options):
    data = PairData(source=str(folder), **options)
    return PAIR_PROTOCOLS[data.benchmark].of(data, split)


def test_pairs_train_without_labels_or_a_segmenter_and_complete_a_file_as_it_lay(folders, tmp_path):
    run = fit("pcn_pairs", tmp_path, f"--data.source={{path: {folders / 'pairs'}, up: z}}", "--data.points=512")
    assert [path.name for path in tmp_path.iterdir()] == ["pcn_pairs"]
    assert main(reopen("test", run)) == 0
    scan, whole = (partlab.read_points(folders / name) for name in ("pairs/test/10.ply", "pairs/test_complete/10.npy"))
    [done] = partlab.load(run).complete(scan)
    assert done.up == "z" and done.generated.sum() == 512 and np.array_equal(done.points[: len(scan)], scan)
    # The same answer in the file's own units, against the whole truth and not 512 points of it.
    radius = np.linalg.norm(whole - (whole.min(0) + whole.max(0)) / 2, axis=1).max()
    distance = ops.chamfer(torch.tensor(done.points[done.generated])[None], torch.tensor(whole)[None], squared=False)
    scored = np.genfromtxt(run / "cases.csv", delimiter=",", names=True)["cd_l1_half"][0]
    assert float(distance) / 2 / radius == pytest.approx(scored, rel=0.05)


def test_the_complete_clouds_are_the_truth(folders):
    partial, complete = PairData(source=str(folders / "pairs"), batch_size=4).draw(np.random.default_rng(0))
    inside, beyond = (distances.amax(1) for distances in ops.two_way_distances(partial, complete))
    assert inside.max() < 1e-5 and beyond.min() > 0.1


def test_partial_clouds_never_pass_for_complete_shapes(folders, tmp_path, refused):
    for experiment in ("segment_sofa", "ppcc_chair"):
        flag = f"--data.source={{path: {folders / 'pairs'}, up: z}}"
        assert "pcn_pairs.yaml" in refused(*fit_arguments(experiment, tmp_path, flag))
    assert "pcn_pairs.yaml" in refused(*fit_arguments("pcn_chair", tmp_path, f"--data.source={folders / 'pcn'}"))
    layouts.scans(tmp_path / "scans")
    assert "no complete counterpart" in refused(
        *fit_arguments("pcn_pairs", tmp_path, f"--data.source={tmp_path}/scans")
    )


def test_pcn_scores_one_view_against_16384_stored_points_and_averages_by_category(folders):
    protocol = protocol_of(folders / "pcn")
    case = protocol.cases.build(0)
    stored = partlab.read_points(folders / "pcn/test/complete/03001627/chair2.pcd")
    assert (len(protocol.cases), len(case.input), len(case.truth)) == (4, 900, 16384)
    assert np.linalg.norm(case.truth, axis=1).mean() == pytest.approx(np.linalg.norm(stored, axis=1).mean(), rel=1e-5)
    scores = Evaluation(protocol).run(Unchanged())
    chair, other_chair, table, lamp = scores.columns["cd_l1_half"]
    assert scores.means["cd_l1_half"] == pytest.approx(((chair + other_chair) / 2 + table + lamp) / 3)
    assert scores.means["category/lamp/cd_l1_half"] == lamp
    assert (
        len(protocol_of(folders / "pcn", "train").cases) == 12
        and len(protocol_of(folders / "pcn", category="lamp").cases) == 1
    )
    with pytest.raises(PartlabError, match=r"no kayak; choose all, or one of.*lamp"):
        protocol_of(folders / "pcn", category="kayak")


def test_shapenet55_crops_three_shares_at_eight_corners_of_normalised_shapes(folders):
    protocol = protocol_of(folders / "shapenet55")
    assert len(protocol.cases) == 3 * 24
    for number, kept in ((0, 6144), (15, 4096), (16, 2048)):
        case = protocol.cases.build(number)
        assert len(np.unique(case.input, axis=0)) == 2048 and len(case.truth) == 8192
        assert np.abs(case.truth.mean(0)).max() < 1e-4 and np.linalg.norm(case.truth, axis=1).max() == pytest.approx(1)
        corner = -np.ones(3) if number % 8 else np.ones(3)
        boundary = np.sort(np.linalg.norm(case.truth - corner, axis=1))[-kept]
        assert np.linalg.norm(case.input - corner, axis=1).min() == pytest.approx(boundary, abs=1e-5)
    means = Evaluation(protocol).run(Unchanged()).means
    levels = [means[f"{level}_cd_l2"] for level in ("simple", "moderate", "hard")]
    assert levels == sorted(levels) and means["cd_l2"] == pytest.approx(np.mean(levels))


def test_mvp_pairs_26_scans_with_each_shape_in_both_layouts_and_averages_over_scans(folders):
    found = [Evaluation(protocol_of(folders / name)).run(Unchanged()) for name in ("mvp", "older_mvp")]
    assert [len(scores.names) for scores in found] == [78, 78] and found[0].means == pytest.approx(found[1].means)
    assert found[0].means["cd_l2"] == pytest.approx(found[0].columns["cd_l2"].mean())
    case = protocol_of(folders / "mvp", category="bed").cases.build(25)
    assert ops.nearest_distances(torch.tensor(case.input)[None], torch.tensor(case.truth)[None]).mean() < 0.03


USUAL = {("pcn", "pcn"), ("pointr", "shapenet55"), ("snowflake", "mvp")}


@pytest.mark.parametrize(
    ("network", "benchmark"),
    [
        pytest.param(network, benchmark, marks=[] if (network, benchmark) in USUAL else pytest.mark.exhaustive)
        for network in NETWORKS
        for benchmark in ("pcn", "shapenet55", "mvp")
    ],
)
def test_a_supervised_network_runs_on_a_published_benchmark(folders, tmp_path, network, benchmark):
    flags = [f"--data.source={folders / benchmark}", "--config=experiments/presets/paper_protocol.yaml"]
    run = fit(f"{network}_pairs", tmp_path, *flags, "--trainer.max_epochs=1")
    assert main(reopen("test", run)) == 0
    points = {"pcn": 16384, "shapenet55": 8192, "mvp": 2048}[benchmark]
    assert results(run)["protocol"] == {"frame": "dataset", "benchmark": benchmark, "points": points}
    [done] = partlab.load(run).complete(layouts.CHAIRS[0].points, dataset_frame=True)
    assert done.generated.sum() == points
    assert ("Unchanged input", "cd_l2") in report(tmp_path / "report", run)


def test_an_export_keeps_the_means_by_category(folders, tmp_path):
    export = ["export", "--config=experiments/pcn_pairs.yaml", *SMOKE, f"--data.source={folders / 'pcn'}"]
    assert main([*export, "-o", str(out := tmp_path / "out")]) == 0
    assert main(["score", str(out / "inputs"), str(out / "truths"), "--no-emd", "-o", str(tmp_path / "run")]) == 0
    direct = Evaluation(protocol_of(folders / "pcn")).run(Unchanged())
    assert results(tmp_path / "run")["metrics"] == pytest.approx(direct.means)
    with (tmp_path / "run/cases.csv").open() as file:
        assert [float(row["weight"]) for row in csv.DictReader(file)] == pytest.approx([2 / 3, 2 / 3, 4 / 3, 4 / 3])
