"""``partlab score``: any method's output files against ground truth files of the same names."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from partlab.errors import PartlabError

DEFAULT_THRESHOLDS = (0.01, 0.1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("partlab score", description="Score clouds against their ground truth, unscaled.")
    add = parser.add_argument
    add("predicted", metavar="PREDICTED_DIR", type=Path, help="NAME, or NAME_1 to NAME_K, for each truth")
    add("truth", metavar="TRUTH_DIR", type=Path)
    add("--json", action="store_true", help="print one JSON object")
    add("--threshold", type=float, action="append", help="of the F-score (default: 0.01 and 0.1)")
    add("--emd", action=argparse.BooleanOptionalAction, help="default: if no cloud has over 8192 points")
    add("-o", "--output", metavar="DIR", type=Path, help="score as `partlab test` does, into a run for `report`")
    add("--overwrite", action="store_true", help="replace files in DIR that partlab did not write")
    return parser


def _files_digest(files: Mapping[str, Sequence[Path]]) -> str:
    content = sha256()
    for paths in files.values():
        for path in paths:
            content.update(path.read_bytes())
    return content.hexdigest()[:16]


def _score_as_run(files: Mapping[str, Sequence[Path]], truths: Path, folder: Path, overwrite: bool) -> dict[str, float]:
    """The exported benchmark's own scores, by the path that `test` takes."""
    from partlab.files.ownership import check_replaceable, recording
    from partlab.protocols import Evaluation
    from partlab.protocols.export import read_export
    from partlab.protocols.folders import FileMethod
    from partlab.runs.results import are_results, result_paths, write_results

    protocol, case_names = read_export(truths)
    if (folder / "config.yaml").exists() and (folder / "checkpoints").exists():
        raise PartlabError(f"{folder} is a training run; give -o a folder of its own")
    paths = result_paths(folder, protocol.record["split"])
    # Earlier results are renamed, not replaced.
    check_replaceable([] if are_results(paths[0]) else paths, overwrite)
    method = FileMethod({case_names[name]: samples for name, samples in files.items()}, protocol.EXPORT_SCALE)
    scores = Evaluation(protocol).run(method)
    with recording(paths):
        write_results(folder, scores, {"experiment": folder.resolve().name, "weights": _files_digest(files)})
    print(f"{folder}: scored by the benchmark's own rule; `partlab report` shows it", file=sys.stderr)
    return {name: mean for name, mean in scores.means.items() if "/" not in name}


def run(verb: str, arguments: list[str]) -> int:
    args = _parser().parse_args(arguments)
    if not all(threshold > 0 for threshold in args.threshold or ()):
        raise PartlabError("--threshold must be above 0")

    from partlab.protocols import Evaluation
    from partlab.protocols.folders import AnyTruths, FileMethod, clouds_by_name, pair_files

    files = pair_files(args.predicted, args.truth)
    if args.output:
        if args.threshold or args.emd is not None:
            print("warning: with -o the benchmark chooses the scores, not --threshold or --emd", file=sys.stderr)
        means = _score_as_run(files, args.truth, args.output.expanduser(), args.overwrite)
    else:
        protocol = AnyTruths(clouds_by_name(args.truth), args.threshold or DEFAULT_THRESHOLDS, args.emd)
        means = Evaluation(protocol).run(FileMethod(files)).means
    means = {"count": len(files), **means}
    print(json.dumps(means) if args.json else "\n".join(f"{name:<24} {mean:.6g}" for name, mean in means.items()))
    return 0
