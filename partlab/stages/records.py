"""What a run leaves in its folder and in W&B."""

import csv
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from lightning.pytorch.loggers.csv_logs import ExperimentWriter

from partlab.files.atomic import atomic_write, write_text
from partlab.inference import model_file
from partlab.stages.base import Stage, read_checkpoint
from partlab.stages.checkpoints import SafeCheckpoints
from partlab.views.pictures import draw_sheet
from partlab.views.results import write_results

SAMPLE_LOGS = 10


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
    project = os.environ.get("WANDB_PROJECT", "partlab")
    name = f"{folder.parent.name}/{folder.name}"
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


class RunRecord(Callback):
    """Writes the config, samples, model file and results.

    Args:
        settings: The full configuration.
        identity: The experiment's name, size and seed, and what tells runs apart for reuse and in reports.
    """

    def __init__(self, folder: Path, settings: dict[str, Any], identity: dict[str, Any]) -> None:
        self.folder = folder
        self.settings = settings
        self.identity = identity
        self.logged_samples = -1

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.is_global_zero and stage == "fit":
            saved = {name: value for name, value in self.settings.items() if name != "ckpt_path"}
            write_text(self.folder / "config.yaml", yaml.safe_dump(saved, sort_keys=False))
        for logger in trainer.loggers:
            logger.log_hyperparams(self.settings)

    def _show(self, trainer: Trainer, stage: Stage) -> None:
        if not stage.exhibits.panels or not trainer.is_global_zero:
            return
        draw_sheet(stage.exhibits.panels, self.folder / "samples.png")
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                import wandb

                clouds = [
                    wandb.Object3D(np.hstack([p.points, p.colours]), caption=p.title) for p in stage.exhibits.panels[:3]
                ]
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
        record = {
            "metrics": stage.summary,
            "split": split,
            **stage.data.describe(split),
            **self.identity,
            "checkpoint": Path(trainer.ckpt_path or "").name,
        }
        names = stage.data.cases(split).names
        gallery = stage.exhibits.gallery
        scores = {name: column.tolist() for name, column in stage.columns.items() if name != "number"}
        clouds = {name: np.stack([gallery[n][name] for n in numbers]) for name in gallery.get(numbers[0], ())}
        write_results(self.folder, record, [names[n] for n in numbers], scores, clouds)
        self._show(trainer, stage)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Stage)
        pl_module.check_finite()
        best, last = (self.folder / "checkpoints" / f"{name}.ckpt" for name in ("best", "last"))
        trainer.save_checkpoint(last, weights_only=False)
        if not trainer.is_global_zero:
            return
        if not best.exists():
            with atomic_write(best) as temporary:
                shutil.copyfile(last, temporary)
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
