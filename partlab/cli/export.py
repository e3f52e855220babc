"""``partlab export``: a benchmark's inputs and truths as files, for methods outside partlab."""

from pathlib import Path
from typing import Literal

from lightning.pytorch.cli import LightningArgumentParser

from partlab.cli.train import PartlabCLI, quietly
from partlab.errors import PartlabError
from partlab.protocols.export import write_export


class ExportCLI(PartlabCLI):
    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        parser.add_argument("-o", "--output", type=str | None, help="A new folder to write to.")
        parser.add_argument("--split", type=Literal["train", "val", "test"], default="test", help="The split to write.")

    def instantiate_classes(self) -> None:
        if not (output := self.experiment.settings.output):
            raise PartlabError("say where to write: -o DIR")
        self.folder = Path(output).expanduser()
        if self.folder.exists() and any(self.folder.iterdir()):
            raise PartlabError(
                f"{self.folder} is not empty; give a new folder, so that no older file passes for a case"
            )
        self.experiment.instantiate()

    def _run_subcommand(self, subcommand: str) -> None:
        split = self.experiment.settings.split
        protocol = self.experiment.stage.protocol(self.experiment.data, split)
        write_export(protocol, self.folder)
        sources = ", ".join(protocol.record.get("scans", protocol.record["source"]))
        print(f"{self.folder}: {len(protocol.cases)} cases of the {split} split of {sources}")


def run(verb: str, arguments: list[str]) -> int:
    with quietly():
        ExportCLI("test", arguments, named=verb)
    return 0
