"""What a run leaves in its folder and in W&B."""

import csv
import io
import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from lightning.pytorch.loggers.csv_logs import ExperimentWriter
from lightning.pytorch.plugins.io import TorchCheckpointIO

from partlab.data.cache import digest
from partlab.errors import PartlabError
from partlab.files.atomic import atomic_write, write_text
from partlab.inference import model_file
from partlab.stages.base import CHECKPOINT_FORMAT, Stage, read_checkpoint
from partlab.views.pictures import draw_sheet

RESULTS_FORMAT = 1
RESULT_FILES = {"test": ("results.json", "cases.csv"), "val": ("val_results.json", "val_cases.csv")}
SAMPLE_LOGS = 10


class SafeCheckpoints(TorchCheckpointIO):
    """Saves atomically, so a full disk or a kill loses no earlier checkpoint, and loads plain data only."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        try:
            with atomic_write(Path(path)) as temporary, temporary.open("wb") as file:
                torch.save(checkpoint, file)
        except (OSError, RuntimeError) as error:
            raise PartlabError(f"{path}: cannot be written ({error}); free some space and resume") from error

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: Any = None) -> dict[str, Any]:
        if not Path(path).is_file():
            raise PartlabError(f"--ckpt_path {path}: no such file; give a run's checkpoints/best.ckpt or last.ckpt")
        try:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            found = read_checkpoint(checkpoint)[1]["format"]
        except Exception as error:
            raise PartlabError(f"{path}: not a partlab checkpoint, or damaged; use the run's other one") from error
        model_file.check_format(path, found, CHECKPOINT_FORMAT)
        return checkpoint


class _AppendingWriter(ExperimentWriter):
    def _check_log_dir_exists(self) -> None:
        """Lightning would delete the earlier rows here."""
        if (path := Path(self.metrics_file_path)).exists():
            with path.open(newline="") as file:
                self.metrics_keys = next(csv.reader(file), [])


class _AppendingCSV(CSVLogger):
    """Keeps ``metrics.csv`` across resuming and testing."""

    @property
    def experiment(self) -> Any:
        if self._experiment is None:
            self._experiment = _AppendingWriter(self.log_dir)
        return self._experiment

    def log_hyperparams(self, params: Any = None) -> None:
        """They are in config.yaml."""


def loggers(folder: Path, job: str, use_wandb: bool) -> list[Logger]:
    csv_logger = _AppendingCSV(folder.parent, name="", version=folder.name)
    if not use_wandb:
        return [csv_logger]
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    mode = os.environ.get("WANDB_MODE") or ("online" if wandb.login(prompt=False, verify=False) else "offline")
    project, name = os.environ.get("WANDB_PROJECT", "partlab"), f"{folder.parent.name}/{folder.name}"
    return [csv_logger, _ForgivingWandb(name, folder, project=project, job_type=job, mode=mode)]


class _ForgivingWandb(WandbLogger):
    """Goes on offline when the server cannot be reached or refuses the key."""

    @property
    def experiment(self) -> Any:
        import wandb

        # Lightning passes this retired setting, and W&B warns about it on every run.
        self._wandb_init.pop("anonymous", None)
        try:
            return super().experiment
        except wandb.Error:
            wandb.teardown()
            self._wandb_init["mode"] = "offline"
            return super().experiment


def checkpoints(folder: Path, stage: Stage) -> list[Callback]:
    metric, mode = stage.MONITOR
    shared: dict[str, Any] = {"dirpath": folder / "checkpoints", "enable_version_counter": False}
    return [
        ModelCheckpoint(filename="best", monitor=f"val/{metric}", mode=mode, **shared),
        ModelCheckpoint(filename="last", save_on_exception=True, **shared),
    ]


def _subject(results: dict[str, Any]) -> str:
    return digest([results.get(key) for key in ("fingerprint", "protocol", "checkpoint")])[:8]


class RunRecord(Callback):
    """Writes the config, samples, model file and results.

    Args:
        settings: The full configuration.
        identity: The experiment's name, size and seed, and the key by which a finished run is reused.
    """

    def __init__(self, folder: Path, settings: dict[str, Any], identity: dict[str, Any]) -> None:
        self.folder, self.settings, self.identity = folder, settings, identity
        self.logged_samples = -1

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.is_global_zero and stage == "fit":
            saved = {name: value for name, value in self.settings.items() if name != "ckpt_path"}
            write_text(self.folder / "config.yaml", yaml.safe_dump(saved, sort_keys=False))
        for logger in trainer.loggers:
            logger.log_hyperparams(self.settings)

    def _show(self, trainer: Trainer, stage: Stage) -> None:
        if not stage.panels or not trainer.is_global_zero:
            return
        draw_sheet(stage.panels, self.folder / "samples.png")
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                import wandb

                clouds = [wandb.Object3D(np.hstack([p.points, p.colours]), caption=p.title) for p in stage.panels[:3]]
                logger.log_metrics({"samples": clouds}, trainer.global_step)  # type: ignore[dict-item]

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Stage)
        if not pl_module.fitting:
            self._write_results(trainer, pl_module, "val")
        elif (due := SAMPLE_LOGS * trainer.global_step // trainer.estimated_stepping_batches) > self.logged_samples:
            self.logged_samples = int(due)
            self._show(trainer, pl_module)

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Stage)
        self._write_results(trainer, pl_module, "test")

    def _write_results(self, trainer: Trainer, stage: Stage, split: str) -> None:
        if not trainer.is_global_zero:
            return
        numbers = stage.columns["number"].tolist()
        results = {
            "format": RESULTS_FORMAT,
            "count": len(numbers),
            "metrics": stage.summary,
            "split": split,
            **stage.data.describe(split),
            **self.identity,
            "checkpoint": Path(trainer.ckpt_path or "").name,
        }
        names, table = stage.data.cases(split).names, io.StringIO()
        scores = {name: column.tolist() for name, column in stage.columns.items() if name != "number"}
        # The apostrophe keeps a spreadsheet from running a file name as a formula.
        cases = [f"'{names[n]}" if names[n].startswith(("=", "+", "-", "@")) else names[n] for n in numbers]
        rows = ([case, *(f"{value:.7g}" for value in row)] for case, *row in zip(cases, *scores.values(), strict=True))
        csv.writer(table, lineterminator="\n").writerows([["case", *scores], *rows])
        paths = [self.folder / name for name in RESULT_FILES[split]]
        earlier = json.loads(paths[0].read_bytes()) if paths[0].exists() else results
        # Scores on other data, or of another checkpoint, are kept and not replaced.
        if (tag := _subject(earlier)) != _subject(results):
            for path in filter(Path.exists, paths):
                path.replace(path.with_stem(f"{path.stem}_{tag}"))
        write_text(paths[1], table.getvalue())
        write_text(paths[0], json.dumps(results, indent=2))
        self._show(trainer, stage)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Stage)
        pl_module.check_finite()
        best, last = (self.folder / "checkpoints" / f"{name}.ckpt" for name in ("best", "last"))
        trainer.save_checkpoint(last, weights_only=False)
        if not trainer.is_global_zero:
            return
        if not best.exists():
            shutil.copyfile(last, best)
        pl_module.finish(self.folder)
        checkpoint = SafeCheckpoints().load_checkpoint(best)
        pipeline, record = read_checkpoint(checkpoint)
        about = {
            **self.identity,
            "steps": checkpoint["global_step"],
            "data": pl_module.data.describe("train", "val"),
            "validation": record["validation"],
            **pl_module.about(),
        }
        model_file.save(pipeline, about, self.folder / model_file.FILE_NAME)
