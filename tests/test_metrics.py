import json
from pathlib import Path

import pytest
import torch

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
