import json
from pathlib import Path

import pytest
import torch

from partlab import metrics
from partlab.metrics.obedience import obedience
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


def test_a_repeated_case_counts_once():
    scores = metrics.CaseScores()
    scores.update(torch.tensor([0, 2, 4]), {"value": torch.tensor([0.0, 2, 4])})
    scores.update(torch.tensor([1, 3, 0]), {"value": torch.tensor([1.0, 3, 0])})
    assert scores.compute()["value"].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("heights", "expected"), [((0.5, 2), 1), ((2, 0.5), 0), ((2, 2), 0)])
def test_a_pair_is_obeyed_only_when_both_words_are(heights, expected):
    panel, extent = torch.rand(1, 1024, 3) * torch.tensor([1, 1, 0.05]), torch.ones(2, 3)
    median = measure(panel, extent[:1], torch.tensor([2])).expand(4, -1)
    varies = torch.zeros(4, len(ATTRIBUTES), dtype=torch.bool)
    varies[0, 0] = True

    def complete(rows, prompts):
        return torch.cat([panel * torch.tensor([1, heights[prompt == "tall back"], 1]) for prompt in prompts])

    thresholds = Thresholds(median, median, median, varies)
    scores, _ = obedience(complete, CATEGORIES["chair"], thresholds, torch.tensor([0, 2]), extent, [0, 1])
    assert list(scores) == ["back_height"]
    assert scores["back_height"][0] == expected and scores["back_height"][1].isnan()
