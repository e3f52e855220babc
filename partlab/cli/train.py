"""``partlab fit``, ``validate`` and ``test``, on LightningCLI."""

import gc
import json
import logging
import os
import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from jsonargparse import ArgumentError
from lightning import Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from partlab.cli import machine
from partlab.cli.arguments import CommandLine
from partlab.cli.describe import experiment_help
from partlab.cli.experiment import Experiment
from partlab.cli.messages import LogLines
from partlab.cli.own_code import allow_local_modules
from partlab.data import ShapeData
from partlab.data.sources import GENERATORS
from partlab.errors import PartlabError
from partlab.inference import model_file
from partlab.nets import Size
from partlab.runs import folders
from partlab.runs.identity import StoredRun
from partlab.stages import Stage
from partlab.stages.capture import StepKind
from partlab.stages.checkpoints import SafeCheckpoints, checkpoint_callbacks
from partlab.stages.clock import TrainingClock
from partlab.stages.interruptions import leave_signals_alone
from partlab.stages.loggers import finish_wandb, run_loggers
from partlab.stages.progress import Forecast, progress_bar
from partlab.stages.records import RunRecord
from partlab.stages.reopening import reopen

log = logging.getLogger("partlab")

TRAINER_DEFAULTS = {
    "default_root_dir": "runs",
    "devices": 1,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "log_every_n_steps": 25,
}
EXPECTED_WARNINGS = (
    ".*does not have many workers",
    ".*LeafSpec",
    "Be aware that when using `ckpt_path`",
    "You have overridden `on_before_batch_transfer`",
    ".*Checkpoint directory .* exists",
    ".*in eval mode at the start",
    ".*smaller than the logging interval",
    ".*Trying to infer the `batch_size`",
    ".*`IterableDataset` has `__len__`",
    r".*Using `DistributedSampler` with the dataloaders",
    ".*keys that are .* in the checkpoint",
    # Batches are a function of the step, so they do go on exactly.
    ".*your dataloader is not resumable",
)
STOPPED = 130
# jsonargparse explains each type that a value might have had.
_PARSER_NOISE = re.compile(
    r"$|Does not validate|Subtypes|Errors:|Given value|Expected a (<class '(NoneType|str|dict)|path but)|"
    r"Problem with given class_path 'partlab|Not a valid subclass of Source|Subclass types|a (class path|dict with)"
)


class PartlabCLI(LightningCLI):
    model: Stage
    datamodule: ShapeData

    def __init__(self, verb: str, args: list[str], named: str = "") -> None:
        """``named`` is what the user typed, where that only borrows the options of ``verb``."""
        allow_local_modules()
        self.verb = verb
        self.typed_verb = named or verb
        self.command = CommandLine(args)
        self.stopped = False
        explicit = ("-h", "--help", "--model", "--data")
        if not self.command.files and not any(flag.startswith(explicit) for flag in self.command.flags):
            example = "experiments/p2m2_chair.yaml" if verb == "fit" or named else "RUN/config.yaml"
            raise PartlabError(f"give an experiment, as in: partlab {named or verb} --config {example}")
        super().__init__(
            Stage,
            ShapeData,
            subclass_mode_model=True,
            subclass_mode_data=True,
            save_config_callback=None,
            seed_everything_default=0,
            trainer_defaults=TRAINER_DEFAULTS,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_kwargs={"prog": "partlab", "exit_on_error": False, verb: {"exit_on_error": False}},
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        """Building a parser is slow, so only this verb's is built."""
        return {self.verb: LightningCLI.subcommands()[self.verb] | {"weights_only"}}

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add = parser.add_argument
        add("--name", type=str | None, help="The run's folder; by default the first file's name.")
        add("--size", type=Size, default="paper", help="The size of every network.")
        add("--step", type=StepKind, default="plain", help="Replay each step as a CUDA graph, compiled first or not.")
        add("--init_from", type=str | None, help="A finished run or model file, whose weights a new run starts from.")
        add(
            "--upstream",
            type=dict[str, str | None],
            default={},
            help="By role, the experiments or finished runs that this one builds on, as in --upstream.segmenter RUN.",
        )
        add(
            "--networks",
            type=list[str],
            default=[],
            help="Classes of your own, as MODULE.CLASS, that an upstream run or the --init_from model holds.",
        )
        add("--categories", type=dict[str, Any], default={}, help="In a recipe: overlays for single categories.")
        add("--presets", type=dict[str, Any], default={}, help="In a recipe: overlays that follow single presets.")
        for option in ("size", "upstream", "init_from"):
            parser.link_arguments(option, f"model.init_args.{option}")
        parser.link_arguments("size", "model.init_args.network.init_args.size")
        parser.link_arguments("data.part_count", "model.init_args.network.init_args.part_count", apply_on="instantiate")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        wants_help = self.command.files and self.command.take_flag("-h", "--help")
        wants_config = self.command.take_flag("--print_config")
        self.experiment = experiment = Experiment(parser, self.verb, self.command)
        self.config = experiment.config
        if wants_help or wants_config:
            experiment.instantiate()
        if wants_help:
            print(f"{experiment_help(experiment, self.typed_verb)}\nThe options of every experiment:\n")
            parser.parse_args([self.verb, "--help"])
        if wants_config:
            effective = experiment.plain() | {"ckpt_path": experiment.settings.ckpt_path}
            parser.parse_args([self.verb, f"--config={json.dumps(effective, default=str)}", wants_config])

    def _parse_ckpt_path(self) -> None:
        """Lightning would let the checkpoint overrule the flags, and import whatever classes it names."""

    def instantiate_classes(self) -> None:
        if self.verb != "fit" and not self.experiment.settings.ckpt_path:
            raise PartlabError(f"`partlab {self.verb}` needs weights: add --ckpt_path RUN/checkpoints/best.ckpt")
        self.config_init = self.experiment.instantiate()
        self.model = self.experiment.stage
        self.datamodule = self.experiment.data
        self.trainer = self.instantiate_trainer()

    def _new_folder(self) -> Path:
        """Only the first process writes, so only it needs the true folder."""
        folder = self.experiment.folder
        return folders.new_run(folder) if folders.is_first_process() else folder / "version_0"

    def _start_run(self) -> RunRecord:
        experiment = self.experiment
        experiment.find_upstream()
        run = StoredRun(experiment.specified, experiment.identify())
        self._set_seed()
        self.model.assemble(self.datamodule)
        return RunRecord(self._new_folder(), run)

    def _reopen_run(self) -> RunRecord:
        experiment = self.experiment
        settings = experiment.settings
        assert experiment.checkpoint is not None
        resuming = self.verb == "fit"
        reopen(self.model, self.datamodule, Path(settings.ckpt_path), experiment.checkpoint, resuming)
        experiment.checkpoint = None
        if resuming:
            run = experiment.resumed()
        else:
            as_given = {"size": settings.size, "seed": self.datamodule.seed}
            run = StoredRun(experiment.specified, as_given | experiment.stored.identity | {"experiment": settings.name})
        return RunRecord(experiment.run_folder or self._new_folder(), run, experiment.stored)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        settings = self.experiment.settings
        record = self._reopen_run() if settings.ckpt_path else self._start_run()
        self.folder = record.folder
        own = self._get(self.config_init, "trainer")
        callbacks: list[Any] = [record]
        if self.verb == "fit":
            self._announce()
            callbacks += [TrainingClock(not settings.ckpt_path), Forecast(settings.name, settings.size)]
            callbacks += checkpoint_callbacks(self.folder, self.model)
        if own["enable_progress_bar"] is not False:
            callbacks.append(progress_bar(settings.name))
        chosen = [] if own["logger"] in (None, True, False) else _as_list(own["logger"])
        accelerator = machine.choose_accelerator(own["accelerator"])
        trainer = super().instantiate_trainer(
            accelerator=accelerator,
            # Under SLURM, Lightning would load any hpc_ckpt that it finds in this folder.
            default_root_dir=self.folder,
            logger=run_loggers(self.folder, self.verb, use_wandb=own["logger"] in (None, True)) + chosen,
            callbacks=callbacks + _as_list(own["callbacks"]),
            plugins=[SafeCheckpoints(), *_as_list(own["plugins"])],
            precision=own["precision"] or machine.fastest_precision(accelerator, settings.size),
        )
        leave_signals_alone(trainer)
        return trainer

    def _announce(self) -> None:
        described = self.datamodule.describe("train", "val")
        sources = [GENERATORS.get(path, path) for path in described["source"]]
        log.info(
            "%s: %d training shapes from %s", self.folder, len(self.datamodule.training_shapes), ", ".join(sources)
        )
        if "scans" in described:
            log.info("Scans: %s", ", ".join(described["scans"]))

    def _run_subcommand(self, subcommand: str) -> None:
        try:
            with folders.training(self.folder) if self.verb == "fit" and folders.is_first_process() else nullcontext():
                super()._run_subcommand(subcommand)
        except MisconfigurationException as error:
            raise PartlabError(str(error)) from error
        except SIGTERMException:
            self.stopped = True
            files = (f"--config={self.folder / 'config.yaml'}", f"--ckpt_path={self.folder / 'checkpoints/last.ckpt'}")
            log.info("Stopped at step %d. To go on: partlab fit %s", self.trainer.global_step, shlex.join(files))
        except SystemExit:
            # Lightning turns a KeyboardInterrupt into an exit.
            raise KeyboardInterrupt from None

    def after_fit(self) -> None:
        log.info("The model is %s", self.folder / model_file.FILE_NAME)


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list) else [value]


@contextmanager
def quietly() -> Iterator[None]:
    """partlab's own log lines, and errors, without the libraries' noise."""
    if not log.handlers:
        log.addHandler(LogLines() if folders.is_first_process() else logging.NullHandler())
        log.setLevel(logging.INFO)
        log.propagate = False
    logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric.utilities.seed").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="jsonargparse|partlab.cli")
        for message in EXPECTED_WARNINGS:
            warnings.filterwarnings("ignore", message)
        try:
            yield
        except ArgumentError as error:
            causes = [line.strip(" -") for line in str(error).splitlines() if not _PARSER_NOISE.match(line.strip(" -"))]
            raise PartlabError(f"{' '.join(dict.fromkeys(causes))}; see --help after the experiment") from None
        except ValueError as error:
            # jsonargparse wraps what a constructor raises in a page of its own.
            cause: BaseException | None = error
            while cause is not None and not isinstance(cause, PartlabError):
                cause = cause.__cause__
            raise (cause or error) from None


def run(verb: str, args: list[str]) -> int:
    machine.keep_freed_memory()
    status = 1
    try:
        with quietly():
            status = STOPPED if PartlabCLI(verb, args).stopped else 0
    finally:
        finish_wandb(status)
    if torch.distributed.is_initialized():
        # Without this, gloo sometimes aborts the process as it exits.
        gc.collect()
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    # Lightning kills the first process when one that it started fails.
    started_by_lightning = os.environ.get("LOCAL_RANK", "0") != "0" and not folders.launched_by_cluster()
    return 0 if started_by_lightning else status
