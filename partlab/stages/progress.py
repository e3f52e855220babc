"""Progress: where a run trains and how long it will take, and then a bar, or in a log file a line per validation."""

import logging
import sys
from time import monotonic
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar, RichProgressBar

log = logging.getLogger(__name__)

# The first steps compile kernels, and say nothing of the others.
WARM_UP_STEPS = 2
TIMED_SECONDS = 10
UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


def _duration(seconds: float) -> str:
    unit, length = next(((unit, length) for unit, length in UNITS if seconds >= 2 * length), UNITS[-1])
    return f"{seconds / length:.0f} {unit}"


class Forecast(Callback):
    def __init__(self, name: str, size: str) -> None:
        self.name = name
        self.size = size
        self.steps = 0
        self.start = 0.0
        self.said = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        device = pl_module.device
        where = torch.cuda.get_device_name(device) if device.type == "cuda" else f"the {device.type.upper()}"
        processes = f", in {trainer.world_size} processes" * (trainer.world_size > 1)
        log.info("%s: %s size on %s, at precision %s%s", self.name, self.size, where, trainer.precision, processes)
        if self.size == "paper" and device.type == "cpu":
            log.warning(
                "Paper-sized networks take hours to days on a CPU. For minutes add --config "
                "experiments/presets/small.yaml, and to try the setup, --config experiments/presets/smoke.yaml"
            )

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self.steps += 1
        if self.steps <= WARM_UP_STEPS:
            self.start = monotonic()
        elif not self.said and (seconds := monotonic() - self.start) > TIMED_SECONDS:
            self.said = True
            each = seconds / (self.steps - WARM_UP_STEPS) * trainer.accumulate_grad_batches
            left = each * (trainer.estimated_stepping_batches - trainer.global_step)
            log.info("%s: %.3g s a step; about %s to go, besides validation", self.name, each, _duration(left))


class _ProgressLines(ProgressBar):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.start = monotonic()

    def disable(self) -> None:
        """Only the first process has a log handler."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.start = monotonic()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn == "fit":
            scores = ", ".join(f"{name} {value:.4g}" for name, value in trainer.progress_bar_metrics.items())
            steps = f"{trainer.global_step}/{trainer.estimated_stepping_batches}"
            log.info("%s: step %s, %.0f s, %s", self.name, steps, monotonic() - self.start, scores)


def progress_bar(name: str) -> Callback:
    return RichProgressBar() if sys.stdout.isatty() else _ProgressLines(name)
