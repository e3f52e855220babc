"""A run's loggers: its CSV, and W&B."""

import csv
import os
import sys
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from lightning.pytorch.loggers.csv_logs import ExperimentWriter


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


def _first_wandb_id(folder: Path) -> str | None:
    """W&B names its folders by their date, and the log inside by the run's id."""
    logs = sorted(folder.glob("wandb/*run-*-*/run-*.wandb"), key=lambda path: path.parent.name.partition("run-")[2])
    return logs[0].stem.removeprefix("run-") if logs else None


def finish_wandb(exit_code: int) -> None:
    """Without an exit code, W&B shows a failed run as finished."""
    if (wandb := sys.modules.get("wandb")) and wandb.run:
        wandb.finish(exit_code)


def run_loggers(folder: Path, job: str, use_wandb: bool) -> list[Logger]:
    """A resumed fit goes on in the W&B run that it began in."""
    csv_logger = _AppendingCSV(folder.parent, name="", version=folder.name)
    if not use_wandb:
        return [csv_logger]
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    mode = os.environ.get("WANDB_MODE") or ("online" if wandb.login(prompt=False, verify=False) else "offline")
    project = os.environ.get("WANDB_PROJECT", "partlab")
    name = f"{folder.parent.name}/{folder.name}"
    run_id = _first_wandb_id(folder) if job == "fit" else None
    # W&B's service may be a parent process's, with another working directory.
    return [csv_logger, _ForgivingWandb(name, folder.absolute(), id=run_id, project=project, job_type=job, mode=mode)]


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
