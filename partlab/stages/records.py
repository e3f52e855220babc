"""What a run leaves in its folder: config, samples, model file and results."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger

from partlab.digests import weights_digest
from partlab.errors import PartlabError
from partlab.files.atomic import atomic_write, write_text
from partlab.inference import model_file
from partlab.protocols.methods import Method
from partlab.protocols.timing import milliseconds_a_shape
from partlab.runs import checkpoint_file
from partlab.runs.checkpoint_file import SECONDS
from partlab.runs.identity import StoredRun
from partlab.runs.results import set_aside_untied_results, write_results
from partlab.stages.base import Stage
from partlab.views.pictures import completion_panel, draw_sheet

SAMPLE_LOGS = 10
SHOWN_CASES = 6
LOGGED_CASES = 3
_RESULT_IDENTITY = ("experiment", "size", "seed", "trained_on", "recipe")


class RunRecord(Callback):
    """Writes a run's files.

    Args:
        run: The settings and identity of this command.
        earlier: Those of the run that is resumed. They stand until a step has been taken.
    """

    def __init__(self, folder: Path, run: StoredRun, earlier: StoredRun | None = None) -> None:
        self.folder = folder
        self.run = run
        self.recorded = earlier if earlier and earlier.settings else run
        self.has_stepped = False
        self.logged_samples = -1

    def _write_config(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            write_text(self.folder / "config.yaml", yaml.safe_dump(self.run.settings, sort_keys=False))

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage == "fit" and not (self.folder / "config.yaml").exists():
            self._write_config(trainer)
        for logger in trainer.loggers:
            logger.log_hyperparams(self.run.settings)

    def on_train_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if not self.has_stepped:
            self.has_stepped = True
            self.recorded = self.run
            self._write_config(trainer)
            if trainer.is_global_zero:
                set_aside_untied_results(self.folder)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint_file.add_to_record(checkpoint, run=self.recorded._asdict())

    def _show(self, trainer: Trainer, stage: Stage) -> None:
        if stage.scores is None or not stage.scores.examples or not trainer.is_global_zero:
            return
        panels = [
            completion_panel(e.output[:0] if e.input is None else e.input, e.output.astype(float), e.labels, e.prompt)
            for e in list(stage.scores.examples.values())[:SHOWN_CASES]
        ]
        draw_sheet(panels, self.folder / "samples.png")
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                import wandb

                clouds = [
                    wandb.Object3D(np.hstack([p.points, p.colours]), caption=p.title) for p in panels[:LOGGED_CASES]
                ]
                logger.log_metrics({"samples": clouds}, trainer.global_step)  # type: ignore[dict-item]

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Stage)
        if not pl_module.fitting:
            self._write_results(trainer, pl_module)
        elif (due := SAMPLE_LOGS * trainer.global_step // trainer.estimated_stepping_batches) > self.logged_samples:
            self.logged_samples = int(due)
            self._show(trainer, pl_module)

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Stage)
        self._write_results(trainer, pl_module)

    def _costs(self, stage: Stage, method: Method, split: str) -> dict[str, float]:
        costs: dict[str, float] = {"parameters": sum(parameter.numel() for parameter in stage.network.parameters())}
        if milliseconds := milliseconds_a_shape(method, stage.protocol(stage.data, split)):
            costs["milliseconds"] = milliseconds
        # The whole run's time, which its best checkpoint does not know.
        with suppress(PartlabError):
            if (seconds := model_file.read_record(self.folder)["about"].get(SECONDS)) is not None:
                costs["training_minutes"] = seconds / 60
        return costs

    def _write_results(self, trainer: Trainer, stage: Stage) -> None:
        if not trainer.is_global_zero or stage.scores is None:
            return
        identity = {name: value for name, value in self.run.identity.items() if name in _RESULT_IDENTITY}
        identity["checkpoint"] = Path(trainer.ckpt_path or "").name
        identity["weights"] = weights_digest(stage.pipeline.state_dict())
        identity["sampler"] = stage.network.sampler_settings
        if isinstance(method := stage.method(), Method):
            identity["costs"] = self._costs(stage, method, stage.scores.record["split"])
        write_results(self.folder, stage.scores, identity)
        self._show(trainer, stage)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Stage)
        pl_module.check_finite()
        best = self.folder / "checkpoints" / "best.ckpt"
        last = self.folder / "checkpoints" / "last.ckpt"
        if self.has_stepped or trainer.strategy.broadcast(not last.exists()):
            trainer.save_checkpoint(last, weights_only=False)
        if not trainer.is_global_zero:
            return
        # Without any validation, the latest weights are the best known.
        if not best.exists() or not pl_module.validation_means:
            with atomic_write(best) as temporary:
                shutil.copyfile(last, temporary)
        checkpoint = checkpoint_file.load_checkpoint(best)
        weights = weights_digest(checkpoint_file.pipeline_weights(checkpoint))
        path = self.folder / model_file.FILE_NAME
        if not self.has_stepped and path.exists() and model_file.digest_of(path) == weights:
            return
        pl_module.finish(self.folder)
        about = pl_module.describe() | self.recorded.identity
        about |= {"weights": weights, "steps": checkpoint["global_step"]}
        about[SECONDS] = checkpoint_file.checkpoint_record(checkpoint_file.load_checkpoint(last)).get(SECONDS)
        about["validation"] = checkpoint_file.checkpoint_record(checkpoint)["validation"]
        if self.recorded.settings.get("init_from"):
            about["init_from"] = self.recorded.settings["init_from"]
        pipeline = checkpoint_file.checkpoint_pipeline(checkpoint, pl_module.network_classes)
        model_file.save(model_file.StoredModel(pipeline, about, pl_module.trained_shapes), path)
