import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from partlab import metrics
from partlab.protocols import CaseResult, Cases, Evaluation, Protocol
from partlab.protocols.obedience import obedience_scores
from partlab.protocols.part_cases import PartCase
from partlab.shapes.attributes import ATTRIBUTES, Thresholds, measure
from partlab.shapes.categories import CATEGORIES

GOLDEN = json.loads(Path(__file__).with_name("metric-golden.json").read_text())
THRESHOLDS = {"euclid_0.01": 0.01, "squared_0.001": 0.001**0.5, "euclid_0.1": 0.1}


@pytest.mark.parametrize("pair", GOLDEN["pairs"], ids=lambda pair: pair["name"])
def test_metrics_match_the_golden_values(pair):
    expected = pair["expected"]
    checks = [
        (metrics.ChamferL2(), expected["cd_l2_sum"]),
        (metrics.ChamferL1Sum(), expected["cd_l1_sum"]),
        (metrics.ChamferL1Half(), expected["cd_l1_half"]),
        *((metrics.FScore(value), expected["fscore"][name]["f"]) for name, value in THRESHOLDS.items()),
    ]
    for way in ("pred_to_gt", "gt_to_pred"):
        checks += [(metrics.OneWayChamfer(way, power == 2), expected[f"ucd_l{power}_{way}"]) for power in (1, 2)]
        checks.append((metrics.OneWayHausdorff(way), expected[f"uhd_{way}"]))
    for metric, value in checks:
        metric.update(torch.tensor([pair["pred"]]), torch.tensor([pair["gt"]]))
        assert float(metric.compute()) == pytest.approx(value, rel=1e-4), metric.name


@pytest.mark.parametrize("pair", GOLDEN["pairs"], ids=lambda pair: pair["name"])
def test_emd_matches_the_golden_values(pair):
    found = metrics.EarthMovers()(torch.tensor([pair["pred"]]), torch.tensor([pair["gt"]]))
    assert float(found) == pytest.approx(pair["expected"]["emd"], rel=1e-3)


def test_diversity_metrics_match_the_golden_values():
    example, sets = GOLDEN["tmd_example"], GOLDEN["mmd_example"]
    completions, expected = torch.tensor([example["completions"]]), example["expected"] | sets["expected"]
    found = {
        "tmd": metrics.TotalMutualDifference()(completions),
        "uhd": metrics.InputHausdorff()(completions, torch.tensor([example["partial"]])),
    }
    kinds = {
        "mmd_set": metrics.SetMMD(),
        "mmd_per_input": metrics.PerInputMMD(),
        "mmd_pred_to_reference": metrics.SetMMD(from_completions=True),
    }
    for name, metric in kinds.items():
        for own, reference in zip(sets["completions"], sets["references"], strict=True):
            metric.update(torch.tensor([own]), torch.tensor([reference]))
        found[name] = metric.compute()
    assert {name: float(value) for name, value in found.items()} == pytest.approx(
        {n: expected[n] for n in found}, rel=1e-4
    )


def test_a_repeated_case_counts_once_and_a_score_that_does_not_apply_not_at_all():
    class Numbers(Protocol):
        def score(self, method, cases, brief):
            return [CaseResult({"value": case} | ({"odd": case} if case % 2 else {})) for case in cases]

    cases = Cases(list("abcde"), float)
    evaluation = Evaluation(Numbers(cases, {"protocol": {"benchmark": "numbers"}}))
    for numbers in ([0, 2, 4], [1, 3, 0]):
        evaluation.update(None, [cases[number] for number in numbers])
    assert evaluation.compute().means == {"value": 2, "odd": 2}


def test_iou_counts_a_part_that_is_rightly_absent_and_no_unlabelled_point():
    predicted, true = torch.tensor([[0, 0, 1, 2]]), torch.tensor([[0, 1, 1, -1]])
    assert float(metrics.MeanIoU(3)(predicted, true)) == pytest.approx((1 / 2 + 1 / 2 + 1) / 3)
    assert float(metrics.PointAccuracy()(predicted, true)) == pytest.approx(2 / 3)


@pytest.mark.parametrize(("heights", "expected"), [((0.5, 2), 1), ((2, 0.5), 0), ((2, 2), 0)])
def test_a_pair_is_obeyed_only_when_both_words_are(heights, expected):
    panel, extent = torch.rand(1, 1024, 3) * torch.tensor([1, 1, 0.05]), torch.ones(2, 3)
    median = measure(panel, extent[:1], torch.tensor([2])).expand(4, -1)
    varies = torch.zeros(4, len(ATTRIBUTES), dtype=torch.bool)
    varies[0, 0] = True

    def complete(requests):
        return torch.cat([panel * torch.tensor([1, heights[r.prompt == "tall back"], 1]) for r in requests])

    cloud = panel[0].numpy()
    case = PartCase("case", cloud, cloud, missing=cloud, parts=[0], rest_extent=extent[0])
    scores, _ = obedience_scores(complete, case, CATEGORIES["chair"], Thresholds(median, median, median, varies))
    assert scores == {"back_height": expected}


def unit_box():
    """2000 points that fill a box of diagonal 1 with a corner at the origin."""
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    return np.concatenate([corners, np.random.default_rng(0).random((1992, 3))]) * [0.36, 0.8, 0.48]


def brute_force_unseen(prediction, truth, scan):
    cells = {}
    for point in prediction:
        cells.setdefault(tuple(point // 0.01), point)
    new = np.array(list(cells.values()))
    precision = np.mean(cdist(new[cdist(new, scan).min(1) > 0.02], truth).min(1) < 0.02)
    recall = np.mean(cdist(truth[cdist(truth, scan).min(1) > 0.02], new).min(1) < 0.02)
    return {"unseen_f": 2 / (1 / precision + 1 / recall), "unseen_precision": precision, "unseen_recall": recall}


@pytest.fixture
def unseen_case():
    """A noisy answer that is denser in some places, the truth, and a scan of its upper half."""
    truth, rng = unit_box(), np.random.default_rng(1)
    centres = np.concatenate([truth[:1200], truth[:30].repeat(40, 0)])
    noise = np.where(np.arange(len(centres))[:, None] < 1200, 0.015, 0.002)
    return centres + rng.normal(0, noise, centres.shape), truth, truth[truth[:, 1] > 0.4]


def test_unseen_f_matches_brute_force_at_any_place_scale_and_heading(unseen_case):
    expected = brute_force_unseen(*unseen_case)
    assert all(0.2 < score < 0.9 for score in expected.values())
    assert metrics.unseen_scores(*unseen_case) == pytest.approx(expected)
    assert metrics.unseen_scores(*(cloud * 40 + 5e6 for cloud in unseen_case)) == pytest.approx(expected)
    # The grid stays along the axes, so other points stand for its cells.
    turned = map(Rotation.from_euler("y", 40, degrees=True).apply, unseen_case)
    assert metrics.unseen_scores(*turned) == pytest.approx(expected, abs=0.01)


def test_unseen_f_gives_nothing_for_the_scan_and_skips_a_scan_that_shows_everything(unseen_case):
    prediction, truth, scan = unseen_case
    alone = metrics.unseen_scores(prediction, truth, scan)
    assert metrics.unseen_scores(np.concatenate([scan, prediction]), truth, scan) == alone
    assert metrics.unseen_scores(scan, truth, scan) == dict.fromkeys(alone, 0)
    assert metrics.unseen_scores(scan[:0], truth, scan) == dict.fromkeys(alone, 0)
    assert metrics.unseen_scores(prediction, truth, truth) == {}
    mean = metrics.UnseenFScore()
    for given in (truth, scan):
        mean.update(*(torch.tensor(cloud)[None] for cloud in (prediction, truth, given)))
    assert float(mean.compute()) == pytest.approx(alone["unseen_f"])


@pytest.mark.parametrize(("cells", "gap", "spoiled"), [(50, 0.031, False), (51, 0.031, True), (64, 0.029, False)])
def test_a_shape_is_spoiled_by_over_fifty_cells_away_from_it_however_many_points_they_hold(cells, gap, spoiled):
    floor = np.array([(0.01 + 0.02 * (cell // 8), 0, 0.01 + 0.02 * (cell % 8)) for cell in range(cells)])
    shape = np.concatenate([unit_box(), floor])
    below = np.concatenate([floor - [shift, gap, 0] for shift in (0, 0.001, 0.002)])
    assert metrics.is_spoiled(np.concatenate([shape, below]) * 7 + 3, shape * 7 + 3) == spoiled
