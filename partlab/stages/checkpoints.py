"""Saving and loading checkpoints, so that no kill, interruption or full disk loses one."""

from pathlib import Path
from typing import Any

import torch
from lightning import Callback
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from partlab.errors import PartlabError
from partlab.files.atomic import atomic_write
from partlab.runs.checkpoint_file import load_checkpoint
from partlab.stages.base import Stage
from partlab.stages.interruptions import Interruptions


class SafeCheckpoints(TorchCheckpointIO):
    """Saves atomically, so a full disk or a kill loses no earlier checkpoint, and loads plain data only."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        try:
            with atomic_write(Path(path)) as temporary, temporary.open("wb") as file:
                torch.save(checkpoint, file)
        except (OSError, RuntimeError) as error:
            raise PartlabError(f"{path}: cannot be written ({error}); free some space and resume") from error

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: Any = None) -> dict[str, Any]:
        return load_checkpoint(Path(path))


class _MovableCheckpoint(ModelCheckpoint):
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """In a moved run, Lightning would forget the best score and replace its checkpoint with a worse one."""

        def here(path: str) -> str:
            return path and str(Path(str(self.dirpath)) / Path(path).name)

        paths = {name: here(path) for name, path in state_dict.items() if name.endswith("_model_path")}
        scores = {here(path): score for path, score in state_dict["best_k_models"].items()}
        super().load_state_dict({**state_dict, **paths, "dirpath": self.dirpath, "best_k_models": scores})


def checkpoint_callbacks(folder: Path, stage: Stage) -> list[Callback]:
    metric, mode = stage.MONITOR
    shared: dict[str, Any] = {"dirpath": folder / "checkpoints", "enable_version_counter": False}
    return [
        _MovableCheckpoint(filename="best", monitor=f"val/{metric}", mode=mode, **shared),
        _MovableCheckpoint(filename="last", **shared),
        Interruptions(folder / "checkpoints" / "last.ckpt"),
    ]
