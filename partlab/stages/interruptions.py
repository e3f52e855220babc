"""Stopping on Ctrl-C or SIGTERM, between two steps and in all processes together."""

import signal
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.exceptions import SIGTERMException

from partlab.files.atomic import remove_leftovers

# SLURM sends SIGUSR1, if asked to, before a job's time is up.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]


def leave_signals_alone(trainer: Trainer) -> None:
    """Lightning's SIGTERM handler broadcasts in the middle of DDP's own exchanges, and hangs.

    Its SLURM handler leaves a checkpoint that every later run would load.
    """
    trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]


class Interruptions(Callback):
    """A signal lets the step finish and then saves, so resuming is exact. A second Ctrl-C stops at once."""

    def __init__(self, last: Path) -> None:
        self.last = last
        self.signalled = False
        self.usual: dict[int, Any] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            remove_leftovers(self.last.parent)
        if current_thread() is main_thread():
            self.usual = {number: signal.signal(number, self._note) for number in _STOP_SIGNALS}

    def _note(self, number: int, _: Any) -> None:
        self.signalled = True
        if number == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        stops = self.signalled
        if trainer.world_size > 1:
            stops = trainer.strategy.reduce_boolean_decision(stops, all=False)
        if stops:
            # Lightning then raises where its counters are whole.
            trainer._signal_connector.received_sigterm = True

    def _restore(self) -> None:
        for number, handler in self.usual.items():
            signal.signal(number, handler)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._restore()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        try:
            # Any other exception may have come in the middle of an update, or in one process alone.
            if isinstance(exception, SIGTERMException):
                trainer.save_checkpoint(self.last, weights_only=False)
        finally:
            self._restore()
