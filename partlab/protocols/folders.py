"""Scoring files: a method that is a folder of answers, and the protocol for any folder of truths."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import torch

from partlab import metrics
from partlab.errors import PartlabError, name_some
from partlab.files import list_clouds, read_cloud, read_points
from partlab.files.reading import warn_of_unknown_files
from partlab.protocols.base import Case, CaseResult, Cases, Protocol, by_case
from partlab.protocols.methods import Answer, Method, Request

log = logging.getLogger(__name__)

# Up to here EMD takes seconds a pair at most.
MAX_DEFAULT_EMD_POINTS = 8192


def clouds_by_name(folder: Path) -> dict[str, Path]:
    """A folder's clouds by their path within it, without extension or letter case."""
    if not folder.is_dir():
        raise PartlabError(f"{folder}: no such folder")
    found: dict[str, Path] = {}
    for path in list_clouds(folder, recursive=True):
        name = path.relative_to(folder).with_suffix("").as_posix().casefold()
        if found.setdefault(name, path) != path:
            raise PartlabError(f"{found[name]} and {path} have one name; remove one of them")
    if not found:
        raise PartlabError(f"{folder} holds no point clouds")
    return found


def pair_files(predicted: Path, truth: Path) -> dict[str, list[Path]]:
    """By each truth's name, its predictions in order."""
    truths = clouds_by_name(truth)
    for folder in (predicted, truth):
        warn_of_unknown_files(folder, recursive=True)
    numbered = defaultdict(list)
    unpaired = []
    for name, path in clouds_by_name(predicted).items():
        sample = re.fullmatch(r"(.+)_(\d+)", name)
        if name in truths:
            numbered[name].append((-1, path))
        elif sample and sample[1] in truths:
            numbered[sample[1]].append((int(sample[2]), path))
        else:
            unpaired.append(path.name)
    if lacking := [path.name for name, path in truths.items() if name not in numbered]:
        raise PartlabError(
            f"{predicted} has no prediction for {name_some(lacking)}; add them, or remove them from {truth}"
        )
    if unpaired:
        raise PartlabError(
            f"{truth} has no ground truth for {name_some(unpaired)}; add them, or remove them from {predicted}"
        )
    for samples in numbered.values():
        samples.sort()
        if samples[1:] and samples[0][0] < 0:
            raise PartlabError(f"{samples[0][1]} and {samples[1][1]} come from different runs; remove the older ones")
    fewest, most = (choose(numbered, key=lambda name: len(numbered[name])) for choose in (min, max))
    if len(numbered[fewest]) != len(numbered[most]):
        raise PartlabError(
            f"{predicted} has {len(numbered[fewest])} predictions for {fewest} but {len(numbered[most])} for {most}; "
            "give every shape as many"
        )
    return {name: [path for _, path in numbered[name]] for name in truths}


class FileMethod(Method):
    """Answers each case with the files of its name. ``scale`` is that of the files, against the cases'."""

    takes_new_inputs = False

    def __init__(self, files: Mapping[str, Sequence[Path]], scale: float = 1) -> None:
        self.files = files
        self.scale = scale
        self.sample_count = len(next(iter(files.values())))

    def answer(self, requests: Sequence[Request], count: int, hedge: bool) -> list[Answer]:
        answers = []
        for request in requests:
            path = self.files[request.case.name][request.sample]
            if (cloud := read_cloud(path)).dropped:
                raise PartlabError(
                    f"{path}: {cloud.dropped} points are not finite, and leaving them out would flatter the scores; "
                    "mend the method, or remove them"
                )
            answers.append(Answer(cloud.points / self.scale))
        return answers


class AnyTruths(Protocol):
    """Every metric on the files as they are. The first sample gives the pair scores, and all of them TMD and MMD.

    Args:
        emd: Whether to score EMD; by default if no cloud is large.
    """

    def __init__(self, truths: Mapping[str, Path], thresholds: Iterable[float], emd: bool | None) -> None:
        names = list(truths)
        super().__init__(Cases(names, lambda n: Case(names[n], np.empty((0, 3)), read_points(truths[names[n]]))), {})
        self.emd = emd
        self.metrics: list[Any] = [metrics.ChamferL2(), metrics.ChamferL1Half(), metrics.ChamferL1Sum()]
        for direction in ("pred_to_gt", "gt_to_pred"):
            self.metrics += [metrics.OneWayChamfer(direction), metrics.OneWayChamfer(direction, squared=True)]
            self.metrics.append(metrics.OneWayHausdorff(direction))
        self.metrics += map(metrics.FScore, thresholds)

    @classmethod
    def title(cls, record: Mapping[str, Any]) -> str:
        return "files"

    def _score_case(self, method: Method, case: Case) -> CaseResult:
        assert case.truth is not None and method.sample_count is not None
        # In float64, which keeps map coordinates exact.
        truth = torch.from_numpy(case.truth)[None]
        answers = method([Request(case, sample=sample) for sample in range(method.sample_count)], len(case.truth))
        clouds = [torch.from_numpy(answer.points)[None] for answer in answers]
        scores = metrics.cloud_scores(clouds[0], truth, self.metrics)
        if self.emd is None and max(truth.shape[1], clouds[0].shape[1]) > MAX_DEFAULT_EMD_POINTS:
            log.warning(
                "EMD is left out, since %s has over %d points; --emd adds it", case.name, MAX_DEFAULT_EMD_POINTS
            )
            self.emd = False
        if self.emd is not False:
            try:
                scores["emd"] = metrics.EarthMovers().per_case(clouds[0], truth)
            except PartlabError as error:
                raise PartlabError(f"{case.name}: {error}, or pass --no-emd") from error
        if clouds[1:]:
            # The samples may differ in size, so they cannot be stacked.
            chamfer = self.metrics[0].per_case
            scores["tmd"] = sum(chamfer(*pair) for pair in combinations(clouds, 2)) * 2 / (len(clouds) - 1)  # type: ignore[assignment]
            scores["mmd_per_input"] = torch.stack([chamfer(cloud, truth) for cloud in clouds]).amin(0)
        return CaseResult(by_case(scores)[0])

    def score(self, method: Method, cases: Sequence[Case], brief: bool) -> list[CaseResult]:
        return [self._score_case(method, case) for case in cases]

    def score_together(self, results: Sequence[CaseResult]) -> None:
        for result in results if self.emd is False else ():
            result.scores.pop("emd", None)
