"""Progress: a bar in a terminal, and a line per validation in a log file."""

import logging
import sys
from time import monotonic

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar, RichProgressBar

log = logging.getLogger(__name__)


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
