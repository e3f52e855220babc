"""How long a run has trained."""

from time import perf_counter
from typing import Any

from lightning import Callback, LightningModule, Trainer

from partlab.inference import model_file
from partlab.runs.checkpoint_file import SECONDS, Checkpoint, add_to_record, checkpoint_record
from partlab.stages.base import Stage

# Every method carries the same one.
UNCOUNTED_ROLE = "segmenter"


class TrainingClock(Callback):
    """Adds up the wall time of the steps, without validation, from that of the upstream runs on.

    The sum is kept in each checkpoint. It is None if some of it went unmeasured, as in runs of earlier versions.
    """

    def __init__(self, is_new: bool) -> None:
        self.is_new = is_new
        self.seconds: float | None = None
        self.mark = 0.0

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        assert isinstance(pl_module, Stage)
        if self.is_new:
            runs = [run for role, run in pl_module.upstream.items() if role != UNCOUNTED_ROLE]
            times = [model_file.read_record(run)["about"].get(SECONDS) for run in runs]
            self.seconds = None if None in times else sum(times)

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: Checkpoint) -> None:
        self.seconds = checkpoint_record(checkpoint).get(SECONDS)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: Checkpoint) -> None:
        add_to_record(checkpoint, **{SECONDS: self.seconds})

    def on_train_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        # Drawing the shapes comes before this, and counts too, unless something else came in between.
        if not self.mark:
            self.mark = perf_counter()

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        started, self.mark = self.mark, perf_counter()
        if self.seconds is not None:
            self.seconds += self.mark - started

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.mark = 0
