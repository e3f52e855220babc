"""Callbacks that watch or disturb a run from inside its processes."""

import os
import resource
import signal
from pathlib import Path

import torch
from lightning import Callback


class RankRecord(Callback):
    """Leaves what each process ended with in FOLDER/rank_N.pt."""

    def __init__(self, folder: str):
        self.folder, self.seen = Path(folder), {}

    def on_train_start(self, trainer, stage):
        from partlab.stages import contrastive

        def info_nce(logits, fits, usual=contrastive.info_nce):
            self.seen["candidates"] = len(logits)
            return usual(logits, fits)

        contrastive.info_nce = info_nce
        self.seen["first"] = {name: value.clone() for name, value in stage.state_dict().items()}

    def on_train_batch_end(self, trainer, stage, outputs, batch, index):
        self.seen |= {"shapes": batch[0][0], "noise": torch.rand(4)}

    def on_train_end(self, trainer, stage):
        rate = trainer.optimizers[0].param_groups[0]["initial_lr"]
        torch.save(
            {**self.seen, "last": stage.state_dict(), "lr": rate}, self.folder / f"rank_{trainer.global_rank}.pt"
        )


class Mishap(Callback):
    """At a step: sends this process a signal, or lets the next checkpoint meet a kill or a full disk."""

    def __init__(self, kind: str, step: int):
        self.kind, self.step = kind, step

    def on_before_optimizer_step(self, trainer, *_):
        if trainer.global_step != self.step:
            return
        if self.kind == "full_disk":
            half = Path(trainer.checkpoint_callback.best_model_path).stat().st_size // 2
            resource.setrlimit(resource.RLIMIT_FSIZE, (half, half))
        elif self.kind == "kill_while_saving":
            torch.save = half_save
        else:
            os.kill(os.getpid(), getattr(signal, self.kind))


def half_save(_, file):
    file.write(b"half a checkpoint")
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)
