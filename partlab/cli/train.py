"""``partlab fit``, ``validate`` and ``test``, on LightningCLI."""

import gc
import json
import logging
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import yaml
from lightning import Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities.exceptions import SIGTERMException

from partlab.cli import machine, runs
from partlab.cli.arguments import find_config, is_preset, split_arguments
from partlab.data import ShapeData
from partlab.data.cache import digest
from partlab.data.sources import BUILTIN
from partlab.errors import PartlabError
from partlab.inference import model_file
from partlab.nets.base import Size
from partlab.stages import Stage, records
from partlab.stages.capture import StepKind
from partlab.stages.checkpoints import SafeCheckpoints, checkpoint_callbacks
from partlab.stages.progress import progress_bar

log = logging.getLogger("partlab")
TRAINER_DEFAULTS = {
    "default_root_dir": "runs",
    "devices": 1,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "log_every_n_steps": 25,
}
# An upstream stage trains on the same data, in the same place.
SHARED_DATA = ("category", "source", "parts", "frame", "builtin_shapes", "skip_damaged", "prompts")
SHARED_TRAINER = ("default_root_dir", "accelerator", "devices", "num_nodes", "strategy", "precision", "logger")
# These change where and how fast a run goes, not what it is.
INCIDENTAL = (*SHARED_TRAINER, "enable_progress_bar", "log_every_n_steps", "enable_model_summary", "profiler")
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
)


class PartlabCLI(LightningCLI):
    model: Stage
    datamodule: ShapeData

    def __init__(self, verb: str, args: list[str], named: str = "") -> None:
        """``named`` is what the user typed, where that only borrows the options of ``verb``."""
        self.verb = verb
        self.files, flags = split_arguments(args)
        if not self.files and not any(flag.startswith(("-h", "--help", "--model", "--data")) for flag in flags):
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
            parser_kwargs={"prog": "partlab"},
            args=[verb, *(f"--config={path}" for path in self.files), *flags],
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        """Building a parser is slow, so only this verb's is built."""
        return {self.verb: LightningCLI.subcommands()[self.verb] | {"weights_only"}}

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--name", type=str | None, help="The run's folder; by default the first file's name.")
        parser.add_argument("--size", type=Size, default="paper", help="The size of every network.")
        parser.add_argument(
            "--step", type=StepKind, default="plain", help="Replay each step as a CUDA graph, compiled first or not."
        )
        for role, gives in (("pretrain", "the pre-trained encoders"), ("segmenter", "the segmenter")):
            parser.add_argument(
                f"--upstream.{role}", type=str | None, help=f"The experiment or run that gives {gives}."
            )
        parser.link_arguments("size", "model.init_args.size")
        parser.link_arguments("size", "model.init_args.network.init_args.size")
        parser.link_arguments("data.part_count", "model.init_args.network.init_args.part_count", apply_on="instantiate")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self.config = parser.parse_args(args)

    def _parse_ckpt_path(self) -> None:
        """Lightning would let the checkpoint overrule the flags, and import whatever classes it names."""

    def _plain(self, config: Any) -> dict[str, Any]:
        plain = yaml.safe_load(self._parser(self.verb).dump(config, skip_none=False))
        # Whether 10 parses as 10 or as 10.0 depends on what was imported first, and must not change a run's key.
        if (clip := plain["trainer"]["gradient_clip_val"]) and clip == int(clip):
            plain["trainer"]["gradient_clip_val"] = int(clip)
        return plain

    def _key(self, config: Any, data: ShapeData) -> str:
        """Equal for runs with the same settings and data."""
        settings = self._plain(config)
        trainer = _defining(settings["trainer"])
        arguments = {
            name: value
            for name, value in settings["data"]["init_args"].items()
            if name not in ("source", "scans", "prompts")
        }
        weights = [source.weight for source in (*data.sources, *getattr(data, "scan_sources", ()))]
        trained = (
            settings["model"],
            settings["size"],
            settings["seed_everything"],
            str(settings["trainer"]["devices"]),
        )
        upstream = {role: run for role, run in settings["upstream"].items() if run}
        return digest(trained, upstream, trainer, arguments, weights, data.protocol(), data.fingerprint("train", "val"))

    def _upstream_run(self, name: str) -> Path:
        if not name.endswith(".yaml") and (Path(name).exists() or Path(name).name != name):
            return model_file.locate(name).resolve()
        file = find_config(name if name.endswith(".yaml") else f"experiments/{name}.yaml")
        settings = self._plain(self.settings)
        arguments = [f"--config={path}" for path in (file, *filter(is_preset, self.files[1:]))]
        arguments += [f"--{option}={settings[option]}" for option in ("size", "step", "seed_everything")]
        own = settings["data"]["init_args"]
        theirs = self.parser.parse_args(["fit", *arguments]).fit.data.init_args
        shared = {f"data.{option}": own[option] for option in SHARED_DATA if option in own and option in theirs}
        shared |= {f"trainer.{option}": settings["trainer"][option] for option in SHARED_TRAINER}
        arguments += [f"--{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in shared.items() if v is not None]
        config = self.parser.parse_args(["fit", *arguments])
        data = self.parser.instantiate_classes(config).fit.data
        experiment = Path(config.fit.trainer.default_root_dir) / (config.fit.name or file.stem)
        return runs.ensure_run(experiment, self._key(config.fit, data), arguments).resolve()

    def before_instantiate_classes(self) -> None:
        self.settings = settings = self.config[self.verb]
        settings.name = settings.name or (self.files[0].stem if self.files else "experiment")
        if self.verb != "fit" and not settings.ckpt_path:
            raise PartlabError(f"`partlab {self.verb}` needs weights: add --ckpt_path RUN/checkpoints/best.ckpt")

    def find_upstream(self) -> dict[str, Path]:
        """The upstream runs, trained first if need be. The settings name those runs from here on."""
        settings = self.settings
        self.datamodule.training_size()
        upstream = {role: self._upstream_run(name) for role, name in settings.upstream.items() if name}
        for role, path in upstream.items():
            settings.upstream[role] = str(path.parent if path.name == model_file.FILE_NAME else path)
        return upstream

    @property
    def experiment(self) -> Path:
        return Path(self.settings.trainer.default_root_dir) / self.settings.name

    def _start_run(self) -> Path:
        upstream = self.find_upstream()
        self._set_seed()
        self.model.assemble(self.datamodule, upstream)
        return self._new_folder()

    def _new_folder(self) -> Path:
        """Only the first process writes, so only it needs the true folder."""
        return runs.new_run(self.experiment) if runs.is_first_process() else self.experiment / "version_0"

    def _reopen_run(self) -> Path:
        path = Path(self.settings.ckpt_path)
        checkpoint = SafeCheckpoints().load_checkpoint(path)
        self.model.check_checkpoint(path, checkpoint, self.datamodule, resuming=self.verb == "fit")
        self.model.on_load_checkpoint(checkpoint)
        if path.resolve().parent.name == "checkpoints":
            return path.resolve().parents[1]
        return self._new_folder()

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        settings = self.settings
        stage = self.model
        data = self.datamodule
        if not isinstance(data, stage.DATA):
            raise PartlabError(f"{type(stage).__name__} needs data of class {stage.DATA.__name__}")
        data.seed = int(settings.seed_everything)
        stage.step_kind = settings.step
        self.folder = self._reopen_run() if settings.ckpt_path else self._start_run()
        identity = {"experiment": settings.name, "size": settings.size, "seed": data.seed}
        if self.verb == "fit":
            identity["key"] = self._key(settings, data)
            self._announce()
        else:
            identity |= _training_identity(self.folder)
        own = self._get(self.config_init, "trainer")
        record = records.RunRecord(self.folder, self._plain(settings), identity)
        callbacks = [record, *(checkpoint_callbacks(self.folder, stage) if self.verb == "fit" else [])]
        if own["enable_progress_bar"] is not False:
            callbacks.append(progress_bar(settings.name))
        chosen = [] if own["logger"] in (None, True, False) else _as_list(own["logger"])
        return super().instantiate_trainer(
            logger=records.loggers(self.folder, self.verb, use_wandb=own["logger"] in (None, True)) + chosen,
            callbacks=callbacks + _as_list(own["callbacks"]),
            plugins=[SafeCheckpoints(), *_as_list(own["plugins"])],
            precision=own["precision"] or machine.fastest_precision(own["accelerator"], settings.size),
        )

    def _announce(self) -> None:
        described = self.datamodule.describe("train", "val")
        sources = ["the built-in generated furniture" if path == BUILTIN else path for path in described["source"]]
        log.info(
            "%s: %d training shapes from %s", self.folder, len(self.datamodule.shapes("train")), ", ".join(sources)
        )
        if "scans" in described:
            log.info("Scans: %s", ", ".join(described["scans"]))

    def _run_subcommand(self, subcommand: str) -> None:
        try:
            super()._run_subcommand(subcommand)
        except SIGTERMException:
            if self.verb == "fit":
                files = (
                    f"--config={self.folder / 'config.yaml'}",
                    f"--ckpt_path={self.folder / 'checkpoints/last.ckpt'}",
                )
                log.info("Stopped at step %d. To go on: partlab fit %s", self.trainer.global_step, shlex.join(files))
            # Lightning's own exit would report success.
            raise KeyboardInterrupt from None

    def after_fit(self) -> None:
        log.info("The model is %s", self.folder / model_file.FILE_NAME)


class Planner(PartlabCLI):
    """Works out which run a ``fit`` would make, and gets its upstream runs, without making it."""

    def instantiate_classes(self) -> None:
        self.datamodule = self.parser.instantiate_classes(self.config).fit.data

    def _run_subcommand(self, subcommand: str) -> None:
        self.find_upstream()
        self.key = self._key(self.settings, self.datamodule)


def _defining(trainer: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in trainer.items() if name not in INCIDENTAL}


def _training_identity(folder: Path) -> dict[str, str]:
    """What a run trained on, and a ``recipe`` that is equal for runs that differ in their seed alone."""
    if not (path := folder / "config.yaml").exists():
        return {}
    saved = yaml.safe_load(path.read_bytes())
    identity = {}
    if about := runs.read_about(folder / model_file.FILE_NAME):
        identity["trained_on"] = about["data"]["fingerprint"]
    trainer = _defining(saved["trainer"])
    return identity | {"recipe": digest(saved["model"], saved["data"], saved["size"], trainer, identity)}


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list) else [value]


@contextmanager
def quietly() -> Iterator[None]:
    """partlab's own log lines, and errors, without the libraries' noise."""
    if runs.is_first_process() and not log.handlers:
        log.addHandler(logging.StreamHandler(sys.stderr))
        log.setLevel(logging.INFO)
        log.propagate = False
    logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric.utilities.seed").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="jsonargparse")
        for message in EXPECTED_WARNINGS:
            warnings.filterwarnings("ignore", message)
        try:
            yield
        except ValueError as error:
            # jsonargparse wraps what a constructor raises in a page of its own.
            cause: BaseException | None = error
            while cause is not None and not isinstance(cause, PartlabError):
                cause = cause.__cause__
            raise (cause or error) from None


def run(verb: str, args: list[str]) -> int:
    machine.keep_freed_memory()
    with quietly():
        try:
            PartlabCLI(verb, args)
        finally:
            if (wandb := sys.modules.get("wandb")) and wandb.run:
                wandb.finish()
    if torch.distributed.is_initialized():
        # Without this, gloo sometimes aborts the process as it exits.
        gc.collect()
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    return 0
