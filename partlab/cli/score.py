"""``partlab score``: any method's output files against ground truth files of the same names."""

import argparse
import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from partlab.errors import PartlabError

THRESHOLDS = (0.01, 0.1)
# Up to here EMD takes seconds a pair at most.
EMD_POINTS = 8192
# `partlab export` leaves this beside the truths. It says which benchmark they are.
BENCHMARK_RECORD = "benchmark.json"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("partlab score", description="Score clouds against their ground truth, unscaled.")
    parser.add_argument(
        "predicted", metavar="PREDICTED_DIR", type=Path, help="NAME, or NAME_1 to NAME_K, for each truth"
    )
    parser.add_argument("truth", metavar="TRUTH_DIR", type=Path)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--threshold", type=float, action="append", help="of the F-score (default: 0.01 and 0.1)")
    parser.add_argument(
        "--emd", action=argparse.BooleanOptionalAction, help=f"default: if no cloud has over {EMD_POINTS} points"
    )
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, help="also write a run for `partlab report`")
    return parser


def _by_name(folder: Path) -> dict[str, Path]:
    """A folder's clouds by their path within it, without extension or letter case."""
    from partlab.files import list_clouds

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


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")


def _pair(predicted: Path, truth: Path) -> dict[Path, list[Path]]:
    """Each truth's predictions, in order."""
    truths = _by_name(truth)
    numbered = defaultdict(list)
    strays = []
    for name, path in _by_name(predicted).items():
        sample = re.fullmatch(r"(.+)_(\d+)", name)
        if name in truths:
            numbered[name].append((0, path))
        elif sample and sample[1] in truths:
            numbered[sample[1]].append((int(sample[2]), path))
        else:
            strays.append(path.name)
    if lacking := [path.name for name, path in truths.items() if name not in numbered]:
        raise PartlabError(f"{predicted} has no prediction for {_some(lacking)}; add them, or remove them from {truth}")
    if strays:
        raise PartlabError(
            f"{truth} has no ground truth for {_some(strays)}; add them, or remove them from {predicted}"
        )
    fewest, most = (choose(numbered, key=lambda name: len(numbered[name])) for choose in (min, max))
    if len(numbered[fewest]) != len(numbered[most]):
        raise PartlabError(
            f"{predicted} has {len(numbered[fewest])} predictions for {fewest} but {len(numbered[most])} for {most}; "
            "give every shape as many"
        )
    return {path: [sample for _, sample in sorted(numbered[name])] for name, path in truths.items()}


def _columns(pairs: dict[Path, list[Path]], thresholds: list[float], emd: bool | None) -> dict[str, list[float]]:
    """The first prediction of each shape gives the pair scores, and all of them TMD and MMD."""
    from itertools import combinations

    import torch

    from partlab import ops
    from partlab.files import read_points
    from partlab.ops.scores import cloud_scores

    columns: dict[str, list[float]] = defaultdict(list)
    for truth_path, paths in pairs.items():
        truth, *clouds = (torch.from_numpy(read_points(path))[None] for path in (truth_path, *paths))
        scores = cloud_scores(clouds[0], truth, thresholds)
        if emd is None and max(truth.shape[1], clouds[0].shape[1]) > EMD_POINTS:
            print(
                f"EMD is left out, since {paths[0].stem} has over {EMD_POINTS} points; --emd adds it", file=sys.stderr
            )
            emd = False
            _ = columns.pop("emd", None)
        if emd is not False:
            try:
                scores["emd"] = ops.emd(clouds[0], truth)
            except PartlabError as error:
                raise PartlabError(f"{paths[0]}: {error}, or pass --no-emd") from error
        if clouds[1:]:
            scores["tmd"] = (
                torch.cat([ops.chamfer(*pair) for pair in combinations(clouds, 2)]).sum() * 2 / (len(clouds) - 1)
            )
            scores["mmd_per_input"] = torch.cat([ops.chamfer(cloud, truth) for cloud in clouds]).min()
        for name, score in scores.items():
            columns[name].append(float(score))
    return columns


def _benchmark(truth: Path) -> dict[str, Any]:
    try:
        benchmark = json.loads((truth / BENCHMARK_RECORD).read_bytes())
        names, _, _ = (benchmark[key] for key in ("cases", "prefix", "record"))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PartlabError(f"-o needs truths from `partlab export`, with their {truth / BENCHMARK_RECORD}") from error
    if set(map(str.casefold, names)) != set(_by_name(truth)):
        raise PartlabError(f"{truth} no longer holds exactly the exported cases; export it again")
    return benchmark


def _write_run(folder: Path, benchmark: dict[str, Any], names: list[str], columns: dict[str, list[float]]) -> None:
    """Scores against a benchmark's other folder of truths, if the run has them, are kept."""
    import numpy as np

    from partlab.views.results import FILES, Results, subject, write_results

    record = {**benchmark["record"], "experiment": folder.resolve().name}
    rows = {name: i for i, name in enumerate(names)}
    order = [rows[name.casefold()] for name in benchmark["cases"]]
    scores: dict[str, Any] = {benchmark["prefix"] + name: np.array(column)[order] for name, column in columns.items()}
    if (folder / FILES[0]).exists() and subject((earlier := Results.read(folder)).record) == subject(record):
        scores = earlier.scores | scores
    record["metrics"] = {name: float(column.mean()) for name, column in scores.items()}
    write_results(folder, record, list(benchmark["cases"].values()), scores, {})


def run(verb: str, arguments: list[str]) -> int:
    args = _parser().parse_args(arguments)
    if not all(threshold > 0 for threshold in args.threshold or ()):
        raise PartlabError("--threshold must be above 0")
    pairs = _pair(args.predicted, args.truth)
    benchmark = args.output and _benchmark(args.truth)
    columns = _columns(pairs, args.threshold or list(THRESHOLDS), args.emd)
    if benchmark:
        _write_run(args.output, benchmark, [path.stem.casefold() for path in pairs], columns)
    means = {"count": len(pairs)} | {name: sum(column) / len(column) for name, column in columns.items()}
    print(json.dumps(means) if args.json else "\n".join(f"{name:<20} {mean:.6g}" for name, mean in means.items()))
    return 0
