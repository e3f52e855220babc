"""``partlab tables``: train and test all that a paper's tables need, then report."""

import argparse
import json
import sys
from pathlib import Path
from typing import NamedTuple

import yaml

from partlab.errors import PartlabError


class _Row(NamedTuple):
    name: str
    files: list[str]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "partlab tables",
        description="Train and test each method of a study, skipping what is finished, and write the report.",
        epilog="Other options, such as --config PRESET and --data.source DIR, go to every `partlab fit`.",
        allow_abbrev=False,
    )
    parser.add_argument("study", help="a list of methods, such as experiments/tables/p2m2.yaml")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="where the report goes")
    parser.add_argument("--categories", nargs="+", default=["chair"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--methods", nargs="+", help="only these of the study's methods and ablations")
    return parser


def _rows(study: Path, methods: list[str] | None, category: str) -> list[_Row]:
    try:
        listed = yaml.safe_load(study.read_bytes())
        rows = {
            name: _Row(f"{name}_{category}", [file.replace("<c>", category) for file in files])
            for name, files in listed.items()
        }
    except (yaml.YAMLError, AttributeError, TypeError) as error:
        raise PartlabError(f"{study}: expected lines such as `pcn: [experiments/pcn_<c>.yaml]`") from error
    if unknown := [name for name in methods or () if name not in rows]:
        raise PartlabError(f"--methods: {study} has no {unknown[0]}; choose from {', '.join(rows)}")
    return [row for name, row in rows.items() if methods is None or name in methods]


def _is_tested(folder: Path, expected: dict[str, object]) -> bool:
    path = folder / "results.json"
    return path.exists() and expected.items() <= json.loads(path.read_bytes()).items()


def run(verb: str, arguments: list[str]) -> int:
    args, flags = _parser().parse_known_args(arguments)

    from partlab.cli import runs
    from partlab.cli.arguments import find_config
    from partlab.cli.report import write_report
    from partlab.cli.train import Planner, quietly

    study = find_config(args.study)
    folders = []
    fits = [
        [
            *(f"--config={find_config(file)}" for file in row.files),
            *flags,
            f"--name={row.name}",
            f"--seed_everything={seed}",
        ]
        for category in args.categories
        for row in _rows(study, args.methods, category)
        for seed in args.seeds
    ]
    for fit in fits:
        with quietly():
            plan = Planner("fit", fit)
        folders.append(folder := runs.ensure_run(plan.experiment, plan.key, fit))
        described = plan.datamodule.describe("test")
        expected = {key: described[key] for key in ("fingerprint", "protocol")} | {"checkpoint": "best.ckpt"}
        if not _is_tested(folder, expected):
            print(f"Testing {folder}", file=sys.stderr)
            runs.call("test", [*fit, f"--ckpt_path={folder / 'checkpoints/best.ckpt'}", "--trainer.logger=false"])
            if not _is_tested(folder, expected):
                raise PartlabError(f"testing {folder} failed; its error is above")
    write_report(folders, args.output.expanduser())
    return 0
