"""``partlab tables``: train and test all that a paper's tables need, then report."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from partlab.cli import report
from partlab.errors import PartlabError


class _Row(NamedTuple):
    name: str
    files: list[str]
    not_with: list[str]


def _row(name: str, entry: Any, category: str) -> _Row:
    """An entry is a list of files, or a mapping that also names the presets under which the row is left out."""
    files, not_with = (entry["files"], entry["not_with"]) if isinstance(entry, dict) else (entry, [])
    return _Row(f"{name}_{category}", [file.replace("<c>", category) for file in files], not_with)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "partlab tables",
        description="Train, resume or reuse each method of a study, test it, and write the report.",
        epilog="Other options, such as --config PRESET and --data.source DIR, go to every `partlab fit`.",
        allow_abbrev=False,
    )
    parser.add_argument("study", help="a list of methods, such as experiments/tables/p2m2.yaml")
    report.add_output_arguments(parser)
    parser.add_argument("--categories", nargs="+", default=["chair"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--methods", nargs="+", help="only these of the study's methods and ablations")
    return parser


def _rows(study: Path, methods: list[str] | None, category: str) -> list[_Row]:
    try:
        listed = yaml.safe_load(study.read_bytes())
        rows = {name: _row(name, entry, category) for name, entry in listed.items()}
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise PartlabError(f"{study}: expected lines such as `pcn: [experiments/pcn_<c>.yaml]`") from error
    if unknown := [name for name in methods or () if name not in rows]:
        raise PartlabError(f"--methods: {study} has no {unknown[0]}; choose from {', '.join(rows)}")
    return [row for name, row in rows.items() if methods is None or name in methods]


def _is_tested(folder: Path, expected: Mapping[str, object]) -> bool:
    """Whether the run holds results of its best weights as they are now, on these cases."""
    from partlab.runs.results import Results

    try:
        return expected.items() <= Results.read(folder).record.items()
    except PartlabError:
        return False


def _tested_run(fit: list[str]) -> Path:
    from partlab.cli.train import PartlabCLI, quietly
    from partlab.runs.folders import call

    class Planner(PartlabCLI):
        def instantiate_classes(self) -> None:
            self.folder = self.experiment.finished_run(fit)

        def _run_subcommand(self, subcommand: str) -> None:
            """The run is made, if at all, by a process of its own."""

    with quietly():
        plan = Planner("fit", fit)
        stage = plan.experiment.stage
        record = stage.protocol(plan.experiment.data, "test").record
    expected = {key: record[key] for key in ("fingerprint", "protocol")}
    expected |= {"checkpoint": "best.ckpt", "sampler": stage.network.sampler_settings}
    if not _is_tested(plan.folder, expected):
        print(f"Testing {plan.folder}", file=sys.stderr)
        networks = plan.experiment.network_flags
        call(
            "test", [*fit, *networks, f"--ckpt_path={plan.folder / 'checkpoints/best.ckpt'}", "--trainer.logger=false"]
        )
        if not _is_tested(plan.folder, expected):
            raise PartlabError(f"testing {plan.folder} failed; its error is above")
    return plan.folder


def run(verb: str, arguments: list[str]) -> int:
    args, flags = _parser().parse_known_args(arguments)

    from partlab.cli.arguments import CommandLine
    from partlab.cli.recipes import find_config

    report.check_output(args)
    study = find_config(args.study).path
    rows = [row for category in args.categories for row in _rows(study, args.methods, category)]
    given = {file.name for file in CommandLine(flags).files}
    for row in list(rows):
        if clashes := given.intersection(row.not_with):
            print(f"partlab: warning: {row.name} has no {min(clashes)} form, and is left out", file=sys.stderr)
            rows.remove(row)
    if not rows:
        raise PartlabError("no method is left to run; choose other --methods")
    for file in (file for row in rows for file in row.files):
        find_config(file)
    fits = [
        [*(f"--config={file}" for file in row.files), *flags, f"--name={row.name}", f"--seed_everything={seed}"]
        for row in rows
        for seed in args.seeds
    ]
    report.write_report([_tested_run(fit) for fit in fits], args)
    return 0
