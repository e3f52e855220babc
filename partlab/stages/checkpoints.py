"""Saving and loading checkpoints, so that no kill, interruption or full disk loses one."""

import signal
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import SIGTERMException

from partlab.errors import PartlabError
from partlab.files.atomic import atomic_write, remove_leftovers
from partlab.inference import model_file
from partlab.stages.base import CHECKPOINT_FORMAT, Stage, read_checkpoint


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


class _MovableCheckpoint(ModelCheckpoint):
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """In a moved run, Lightning would forget the best score and replace its checkpoint with a worse one."""

        def here(path: str) -> str:
            return path and str(Path(str(self.dirpath)) / Path(path).name)

        paths = {name: here(path) for name, path in state_dict.items() if name.endswith("_model_path")}
        scores = {here(path): score for path, score in state_dict["best_k_models"].items()}
        super().load_state_dict({**state_dict, **paths, "dirpath": self.dirpath, "best_k_models": scores})


class _Interruptions(Callback):
    """Ctrl-C and SIGTERM let the step finish and then save, so resuming is exact. A second Ctrl-C stops at once."""

    def __init__(self, last: Path) -> None:
        self.last = last
        self.usual: Any = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            remove_leftovers(self.last.parent)
        if current_thread() is main_thread():
            self.usual = signal.signal(signal.SIGINT, self._stop_after_the_step)

    def _restore(self) -> None:
        if self.usual is not None:
            signal.signal(signal.SIGINT, self.usual)

    def _stop_after_the_step(self, *_: Any) -> None:
        self._restore()
        signal.raise_signal(signal.SIGTERM)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._restore()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._restore()
        # Any other exception may have come in the middle of an update, or in one process alone.
        if isinstance(exception, SIGTERMException):
            trainer.save_checkpoint(self.last, weights_only=False)


def checkpoint_callbacks(folder: Path, stage: Stage) -> list[Callback]:
    metric, mode = stage.MONITOR
    shared: dict[str, Any] = {"dirpath": folder / "checkpoints", "enable_version_counter": False}
    return [
        _MovableCheckpoint(filename="best", monitor=f"val/{metric}", mode=mode, **shared),
        _MovableCheckpoint(filename="last", **shared),
        _Interruptions(folder / "checkpoints" / "last.ckpt"),
    ]
