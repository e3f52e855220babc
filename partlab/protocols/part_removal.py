"""P2M2-Net's benchmark: shapes with parts removed, with MPC's diversity scores and obedience."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from partlab import metrics, ops
from partlab.data import PartData
from partlab.data.parts import PART_POINTS
from partlab.protocols.base import CaseResult, Cases, CaseScores, Column, Example, Protocol, as_batch, at_count, by_case
from partlab.protocols.floor import distances_to_others, floor_scores
from partlab.protocols.methods import Method, Request
from partlab.protocols.obedience import obedience_scores
from partlab.protocols.part_cases import PartCase, bare_prompt, part_cases
from partlab.shapes.prompts import split_words
from partlab.shapes.vocabulary import HELD_OUT, stems

# Scores are taken with coordinates halved, as in MPC.
SCORE_SCALE = 0.5
DIVERSITY_SAMPLES = 10
OBEDIENCE_KINDS = ("obedience", "obedience_shuffled", "obedience_held_out", "obedience_sampled")
_HEADLINE = (metrics.ChamferL2(), metrics.FScore(0.01))
_DETAILED = (*_HEADLINE, metrics.ChamferL1Half(), *map(metrics.OneWayChamfer, ("pred_to_gt", "gt_to_pred")))  # type: ignore[arg-type]
_TMD = metrics.TotalMutualDifference()
_MMD = metrics.PerInputMMD()
_UHD = metrics.InputHausdorff()


def _compare(prefix: str, predictions: Tensor, truths: Tensor, chosen: Iterable[Any] = _HEADLINE) -> dict[str, Tensor]:
    scores = metrics.cloud_scores(predictions * SCORE_SCALE, truths * SCORE_SCALE, chosen)
    return {prefix + name: score for name, score in scores.items()}


class PartRemoval(Protocol):
    """A method's 1024 new points are scored against the missing part, and with the input against the whole shape.

    Args:
        data: Gives the prompts of the training shapes and the rule of obedience. An export has neither.
    """

    POINTS = PART_POINTS
    EXPORT_FOLDERS = ("inputs", "truths", "parts")
    EXPORT_SCALE = SCORE_SCALE
    CASES_SHARE_SHAPES = True
    COLUMNS = (
        Column("part_cd_l2", "Part CD-L2 ×10³", 1e3, -1),
        Column("part_fscore_0.01", "Part F@0.01", 1, 1),
        Column("whole_cd_l2", "Whole CD-L2 ×10³", 1e3, -1),
        Column("whole_fscore_0.01", "Whole F@0.01", 1, 1),
        Column("mmd_set", "Set MMD ×10³", 1e3, -1),
        Column("mmd_per_input", "Per-input MMD ×10³", 1e3, -1),
        Column("tmd", "TMD ×10²", 1e2, 1),
        Column("uhd", "UHD ×10²", 1e2, -1),
        Column("uhd_resampled", "Resampled UHD ×10²", 1e2, -1),
        Column("obedience", "Obedience %", 1e2, 1),
    )

    def __init__(self, cases: Cases, record: dict[str, Any], data: PartData | None = None) -> None:
        super().__init__(cases, record)
        self.data = data

    @classmethod
    def of(cls, data: PartData, split: str) -> Self:
        record = {"split": split, **data.describe(split)}
        record["protocol"] |= {"scale": SCORE_SCALE, "points": cls.POINTS}
        return cls(part_cases(data, split), record, data)

    @cached_property
    def diversity_cases(self) -> set[str]:
        """One case of each shape."""
        by_shape = defaultdict(list)
        for name in self.cases.names:
            by_shape[name.rpartition("-")[0]].append(name)
        return {names[crc32(shape.encode()) % len(names)] for shape, names in by_shape.items()}

    @cached_property
    def held_out_words(self) -> dict[str, str]:
        """Those that the user's own prompts have not taught either."""
        assert self.data is not None
        own = {word for texts in self.data.texts.values() for text in texts for word in split_words(text)}
        taught = own | {stem for word in own for stem in stems(word)}
        return {word: other for word, other in HELD_OUT.items() if not taught & {other, *stems(other)}}

    def _parts(self, method: Method, requests: Sequence[Request], hedge: bool = False) -> Tensor:
        """(R, POINTS, 3) new points."""
        answers = method(requests, self.POINTS, hedge, new_only=True)
        return as_batch(at_count(answer.points, self.POINTS) for answer in answers)

    def _bare_prompt(self, case: PartCase) -> str:
        assert self.data is not None
        return bare_prompt(self.data.category, case.parts)

    def score(self, method: Method, cases: Sequence[PartCase], brief: bool) -> list[CaseResult]:
        given = as_batch(case.input for case in cases)
        missing = as_batch(case.missing for case in cases)
        whole = as_batch(case.truth for case in cases if case.truth is not None)

        def part_and_whole(prefix: str, parts: Tensor, chosen: Iterable[Any] = _HEADLINE) -> dict[str, Tensor]:
            part_scores = _compare(f"{prefix}part_", parts, missing, chosen)
            return part_scores | _compare(f"{prefix}whole_", torch.cat([given, parts], 1), whole, chosen)

        requests = [Request(case, case.prompt, 0, case.seed) for case in cases]
        parts = self._parts(method, requests)
        columns = part_and_whole("", parts, _DETAILED)
        if not brief:
            columns |= _compare("input/whole_", given, whole)
            columns |= _compare("mirrored/whole_", torch.cat([given, given * torch.tensor([-1, 1, 1])], 1), whole)
            if method.hedges:
                columns |= part_and_whole("hedged/", self._parts(method, requests, hedge=True))
            if method.takes_prompts:
                bare = [Request(case, self._bare_prompt(case), 0, case.seed) for case in cases]
                columns |= _compare("bare/part_", self._parts(method, bare), missing)
        results = []
        for case, part, scores in zip(cases, parts.numpy(), by_case(columns), strict=True):
            label = case.parts[0] if case.parts else 0
            results.append(result := CaseResult(scores, Example(case.input, part, case.missing, label, case.prompt)))
            if not brief:
                result.scores |= self._floor(case) | self._obedience(method, case)
                if case.name in self.diversity_cases:
                    self._add_diversity(method, case, result)
        return results

    def _floor(self, case: PartCase) -> CaseScores:
        if case.resampled is None or case.truth is None:
            return {}
        sample, missing, given, whole = (
            c * SCORE_SCALE for c in (case.resampled, case.missing, case.input, case.truth)
        )
        part = floor_scores(
            distances_to_others(sample, missing), distances_to_others(missing, sample), _HEADLINE, "part_"
        )
        # Every method's whole holds the input, so the floor's does too, with the points that it shares with the truth.
        from_input, to_input = ops.two_way_distances(as_batch([given]), as_batch([whole]))
        to_truth = torch.cat([from_input, distances_to_others(sample, whole)], 1)
        return part | floor_scores(to_truth, to_input.minimum(distances_to_others(whole, sample)), _HEADLINE, "whole_")

    def _obedience(self, method: Method, case: PartCase) -> CaseScores:
        if not method.takes_prompts or self.data is None or self.data.benchmark == "instances":
            return {}
        ask = partial(obedience_scores, partial(self._parts, method), case, self.data.category, self.data.thresholds)
        tables = [
            *ask(),
            ask(words=self.held_out_words)[0],
            ask(sampled=True)[0] if method.sample_count is None else {},
        ]
        return {
            f"{kind}/{pair}": score
            for kind, table in zip(OBEDIENCE_KINDS, tables, strict=True)
            for pair, score in table.items()
        }

    def _samples(self, method: Method, case: PartCase, prompts: Sequence[str]) -> Tensor:
        """(1, K, POINTS, 3) parts in the frame of the scores, one for each prompt."""
        requests = [Request(case, prompt, sample, case.seed) for sample, prompt in enumerate(prompts)]
        return self._parts(method, requests)[None] * SCORE_SCALE

    def _add_diversity(self, method: Method, case: PartCase, result: CaseResult) -> None:
        """These scores grow with the number of samples, so a method has them for ten, or for its only one."""
        assert case.truth is not None
        if method.takes_prompts and self.data is not None:
            prompts = self.data.random_prompts(case.parts, DIVERSITY_SAMPLES, case.seed)
        elif method.sample_count is None or method.sample_count >= DIVERSITY_SAMPLES:
            prompts = [case.prompt] * DIVERSITY_SAMPLES
        elif method.sample_count == 1:
            prompts = [case.prompt]
        else:
            return
        given, missing, whole = (as_batch([cloud]) * SCORE_SCALE for cloud in (case.input, case.missing, case.truth))
        completions = torch.cat([given.expand(1, len(prompts), -1, -1), self._samples(method, case, prompts)], 2)
        size = completions.shape[2]
        redrawn = completions[:, :, torch.randint(size, (size,), generator=torch.Generator().manual_seed(0))]
        scores = {
            "tmd": _TMD.per_case(completions),
            "mmd_per_input": _MMD.per_case(completions, whole),
            "uhd": _UHD.per_case(completions, given),
            "uhd_resampled": _UHD.per_case(redrawn, given),
        }
        if method.takes_prompts and method.sample_count is None:
            parts = self._samples(method, case, [self._bare_prompt(case)] * (1 + DIVERSITY_SAMPLES))
            scores["bare/default_part_cd_l2"] = _MMD.per_case(parts[:, :1], missing)
            scores["bare/best_part_cd_l2"] = _MMD.per_case(parts[:, 1:], missing)
            scores["bare/mutual_part_cd_l2"] = _TMD.per_case(parts[:, 1:]) / DIVERSITY_SAMPLES
        result.scores |= by_case(scores)[0]
        result.kept = completions[0].numpy(), whole[0].numpy()

    def score_together(self, results: Sequence[CaseResult]) -> None:
        if diverse := [result for result in results if result.kept]:
            completions = as_batch(result.kept[0] for result in diverse)
            truths = as_batch(result.kept[1] for result in diverse)
            for result, distance in zip(diverse, metrics.SetMMD().per_case(completions, truths).tolist(), strict=True):
                result.scores[metrics.SetMMD.name] = distance

    def further_means(self, numbers: Sequence[int], columns: Mapping[str, np.ndarray]) -> dict[str, float]:
        """Each pair of part and attribute counts once, however many cases it has."""
        pairs = defaultdict(list)
        for name, column in columns.items():
            if (kind := name.partition("/")[0]) in OBEDIENCE_KINDS:
                pairs[kind].append(np.nanmean(column))
        return {kind: float(np.mean(means)) for kind, means in pairs.items()}

    def exported(self, case: PartCase) -> dict[str, np.ndarray]:
        assert case.truth is not None
        return {"inputs": case.input, "truths": case.truth, "parts": case.missing}

    @classmethod
    def imported(cls, name: str, clouds: Mapping[str, np.ndarray], prompt: str) -> PartCase:
        return PartCase(name, clouds["inputs"], clouds["truths"], prompt=prompt, missing=clouds["parts"])
