"""``partlab export``: a benchmark's inputs and truths as files, for methods outside partlab."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from lightning.pytorch.cli import LightningArgumentParser

from partlab.cli.score import BENCHMARK_RECORD
from partlab.cli.train import PartlabCLI, quietly
from partlab.data.base import Cases
from partlab.data.parts import SCORE_SCALE, PartCase
from partlab.data.scans import ScanCase
from partlab.errors import PartlabError
from partlab.files import Cloud, write_cloud
from partlab.files.atomic import write_text
from partlab.views.results import FORMAT, as_text, write_csv


def _clouds(case: Any) -> Iterator[tuple[str, str | None, np.ndarray]]:
    """Folder, the prefix of scores against it, and points, all in the frame that scores are taken in."""
    if isinstance(case, PartCase):
        yield "inputs", None, case.batch.partial.numpy() * SCORE_SCALE
        yield "truths", "whole_", case.batch.whole.numpy() * SCORE_SCALE
        yield "parts", "part_", case.batch.missing.numpy() * SCORE_SCALE
    elif isinstance(case, ScanCase):
        frame, truth = case.reference()
        yield "inputs", None, frame.enter(torch.tensor(case.points)[None])[0].numpy()
        if case.complete is not None:
            yield "truths", "", truth[0].numpy()
    else:
        raise PartlabError("only completion has a benchmark to export; give an experiment such as p2m2 or ppcc")


def _file_names(cases: Cases) -> list[str]:
    """Names that are distinct on any file system, whatever the data set calls its shapes."""
    taken: set[str] = set()
    names = []
    for number, case in enumerate(cases.names):
        name = re.sub(r"[^\w-]", "_", case)
        while name.casefold() in taken:
            name += f"-{number}"
        taken.add(name.casefold())
        names.append(name)
    return names


class ExportCLI(PartlabCLI):
    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        parser.add_argument("-o", "--output", type=str | None, help="A new folder to write to.")
        parser.add_argument("--split", type=Literal["train", "val", "test"], default="test", help="The split to write.")

    def before_instantiate_classes(self) -> None:
        self.settings = self.config[self.verb]
        if not self.settings.output:
            raise PartlabError("say where to write: -o DIR")
        self.folder = Path(self.settings.output).expanduser()
        if self.folder.exists() and any(self.folder.iterdir()):
            raise PartlabError(
                f"{self.folder} is not empty; give a new folder, so that no older file passes for a case"
            )

    def instantiate_classes(self) -> None:
        self.datamodule = self.parser.instantiate_classes(self.config)[self.verb].data

    def _run_subcommand(self, subcommand: str) -> None:
        split = self.settings.split
        prompts = [("case", "prompt")]
        cases = self.datamodule.cases(split)
        truths = dict[tuple[str, str], dict[str, str]]()
        for number, name in enumerate(_file_names(cases)):
            for folder, prefix, points in _clouds(case := cases[number]):
                write_cloud(self.folder / folder / f"{name}.ply", Cloud(points))
                if prefix is not None:
                    truths.setdefault((folder, prefix), {})[name] = cases.names[number]
            if isinstance(case, PartCase):
                prompts.append((as_text(name), as_text(case.batch.wording.text)))
        if prompts[1:]:
            write_csv(self.folder / "prompts.csv", prompts)
        record = {"split": split, **self.datamodule.describe(split)}
        for (folder, prefix), names in truths.items():
            benchmark = {"format": FORMAT, "prefix": prefix, "record": record, "cases": names}
            write_text(self.folder / folder / BENCHMARK_RECORD, json.dumps(benchmark, indent=2))
        sources = ", ".join(record.get("scans", record["source"]))
        print(f"{self.folder}: {len(cases)} cases of the {split} split of {sources}")


def run(verb: str, arguments: list[str]) -> int:
    with quietly():
        ExportCLI("test", arguments, named=verb)
    return 0
