"""What all stages share: the optimiser, the non-finite check, evaluation and checkpoints."""

import json
from collections import defaultdict
from functools import cache
from math import cos, pi
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from lightning import LightningModule
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor, nn

from partlab.data import ShapeData
from partlab.data.sensor import TensorRandom
from partlab.errors import PartlabError
from partlab.inference import model_file
from partlab.inference.migrations import migrate_weights
from partlab.inference.pipeline import Pipeline
from partlab.metrics import CaseScores
from partlab.nets import Network, Observation, Retrieval, Segmenter
from partlab.nets.base import Size
from partlab.shapes.categories import Category
from partlab.stages.capture import CapturedStep, StepKind
from partlab.stages.exhibits import Exhibits
from partlab.stages.muon import MuonAdamW, is_hidden_matrix
from partlab.stages.part_benchmark import mean_obedience, set_scores

CHECKPOINT_FORMAT = 2
WARM_UP_SHARE = 0.03
FINAL_RATE = 0.02


class Stage(LightningModule):
    """Trains one network.

    Args:
        lr: The peak learning rate. It rises over the first 3% of the steps, then falls as a cosine. By default
            the paper's at paper size, and a higher one for the smaller sizes' short schedules.
        weight_decay: For matrices only.
        optimizer: By default the papers' AdamW at paper size, and Muon for hidden matrices at the smaller sizes.
        size: Set by the experiment's ``size``.
    """

    MONITOR: tuple[str, str]
    RATES: ClassVar[dict[str, float]]
    DATA: ClassVar[type[ShapeData]]
    ROLE: ClassVar[str] = "network"
    pipeline: Pipeline

    def __init__(
        self,
        lr: float | None = None,
        weight_decay: float = 5e-4,
        optimizer: Literal["adamw", "muon"] | None = None,
        size: Size = "paper",
    ) -> None:
        super().__init__()
        self.lr = self.RATES[size] if lr is None else lr
        self.weight_decay = weight_decay
        self.size = size
        self.optimizer = optimizer or ("adamw" if size == "paper" else "muon")
        self.scores = CaseScores()
        self.diverged = nn.Buffer(torch.tensor(False), persistent=False)
        self.columns: dict[str, Tensor] = {}
        self.summary: dict[str, float] = {}
        self.exhibits = Exhibits()
        self.step_kind: StepKind = "plain"
        self.captured: CapturedStep | None = None
        self.data: Any = None
        self.processes = 1
        self._memorised_at = -1

    def hold(self, network: Network) -> None:
        """Start the pipeline with the network that the experiment describes."""
        self.pipeline = Pipeline(Category("", ()))
        setattr(self.pipeline, self.ROLE, network)

    def assemble(self, data: ShapeData, upstream: dict[str, Path]) -> None:
        """Complete the pipeline for a new run, from the data's category and the upstream runs."""
        self.pipeline.category = data.category
        self.pipeline.frame = data.frame

    def losses(self, batch: Any) -> dict[str, Tensor]:
        """The terms of the loss, already weighted."""
        raise NotImplementedError

    def lesson(self, batch: Any) -> tuple[Observation, Tensor]:
        """A training batch as a network sees it, and the true answers in that frame, for retrieval to keep."""
        raise NotImplementedError

    def score(self, batch: Any) -> tuple[Tensor, dict[str, Tensor]]:
        """The (B,) numbers of a batch's cases, and their scores."""
        raise NotImplementedError

    def summarise(self, columns: dict[str, Tensor]) -> dict[str, float]:
        means = {name: float(column.nanmean()) for name, column in columns.items() if not column.isnan().all()}
        return means | mean_obedience(means)

    def about(self) -> dict[str, Any]:
        """What the model file says besides its data and scores."""
        return {}

    def finish(self, folder: Path) -> None:
        """Write whatever else belongs in a finished run's folder."""

    def setup(self, stage: str) -> None:
        self.data = self.trainer.datamodule  # type: ignore[attr-defined]
        self.processes = self.trainer.world_size

    @property
    def fitting(self) -> bool:
        return self.trainer.state.fn == "fit"

    def borrow(self, upstream: dict[str, Path], role: str, data: ShapeData) -> Pipeline:
        if role not in upstream:
            raise PartlabError(f"{type(self).__name__} needs upstream.{role}: name an experiment or a finished run")
        pipeline = model_file.read(upstream[role])[0]
        if pipeline.category.part_names != data.category.part_names:
            raise PartlabError(
                f"upstream.{role} ({upstream[role]}) knows the parts {pipeline.category.part_names}, "
                f"but this data has {data.category.part_names}; name a run of the same category"
            )
        return pipeline

    def borrow_segmenter(self, upstream: dict[str, Path], data: ShapeData) -> Segmenter:
        segmenter = self.borrow(upstream, "segmenter", data).segmenter
        if segmenter is None:
            raise PartlabError(f"upstream.segmenter ({upstream['segmenter']}) holds no segmenter; name a segment run")
        return segmenter

    def trained(self) -> list[tuple[nn.Module, float]]:
        """The modules that learn, and the rate of each."""
        return [(getattr(self.pipeline, self.ROLE), self.lr)]

    def configure_model(self) -> None:
        self.requires_grad_(False)
        for module, _ in self.trained():
            module.requires_grad_(True)

    def configure_optimizers(self) -> Any:
        groups: dict[tuple[float, bool, bool], list[nn.Parameter]] = defaultdict(list)
        for module, lr in self.trained():
            # A pre-trained text encoder needs nudging, not Muon's full-rank steps.
            muon = self.optimizer == "muon" and module is not self.pipeline.text
            for parameter in module.parameters():
                groups[lr, parameter.ndim > 1, muon and is_hidden_matrix(parameter)].append(parameter)
        optimizer = MuonAdamW(
            [
                {"params": parameters, "lr": lr, "weight_decay": self.weight_decay * decays, "muon": muon}
                for (lr, decays, muon), parameters in groups.items()
            ],
            torch.bfloat16 if "bf16" in self.trainer.precision else torch.float32,
            betas=(0.9, 0.99),
            fused=self.device.type in ("cpu", "cuda") and self.trainer.precision != "16-mixed",
        )
        total = self.trainer.estimated_stepping_batches
        if not 0 < total < float("inf"):
            raise PartlabError("the learning rate needs an end: set --trainer.max_epochs or --trainer.max_steps")

        def factor(step: int) -> float:
            decay = FINAL_RATE + (1 - FINAL_RATE) * (1 + cos(pi * min(step / total, 1))) / 2
            return min((step + 1) / (WARM_UP_SHARE * total + 1), decay)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """Lightning refuses to clip for a fused optimiser, though bf16 has no gradient scale to get wrong."""
        if gradient_clip_val:
            clip = nn.utils.clip_grad_value_ if gradient_clip_algorithm == "value" else nn.utils.clip_grad_norm_
            clip(self.parameters(), gradient_clip_val)

    def on_train_start(self) -> None:
        if self.step_kind != "plain":
            self.captured = CapturedStep(self)
        if isinstance(wrapper := self.trainer.model, nn.parallel.DistributedDataParallel):
            # No step changes a buffer, and the word embeddings are large.
            wrapper.broadcast_buffers = False
            wrapper.require_backward_grad_sync = self.captured is None

    def drawn_losses(self, drawn: Any) -> dict[str, Tensor]:
        with torch.autocast(self.device.type, enabled=False):
            batch = self.data.build(drawn, TensorRandom(None, self.device))
        return self.losses(batch)

    def forward(self, drawn: Any) -> dict[str, Tensor]:
        """The loss terms of the shapes that the data drew for a step."""
        return _compiled_losses()(self, drawn) if self.step_kind == "compiled" else self.drawn_losses(drawn)

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if self.captured is None:
            super().backward(loss, *args, **kwargs)

    def optimizer_zero_grad(self, epoch: int, batch_idx: int, optimizer: Any) -> None:
        if self.captured is None:
            optimizer.zero_grad()

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        drawn, seed = batch
        (torch.default_generator if self.device.type == "cpu" else torch.get_device_module(self.device)).manual_seed(
            seed
        )
        terms = (self.captured or self)(drawn)
        loss = torch.stack(list(terms.values())).sum()
        self.diverged.logical_or_(~loss.isfinite())
        if (self.global_step + 1) % self.trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            self.check_finite()
            self.log("loss", loss, prog_bar=True, batch_size=1)
            self.log_dict({f"train/{name}": term for name, term in terms.items()}, batch_size=1)
        return loss

    def check_finite(self) -> None:
        if self.trainer.strategy.reduce_boolean_decision(bool(self.diverged), all=False):
            raise PartlabError(
                f"the loss was not finite by step {self.global_step}; earlier checkpoints are intact. Lower --model.lr"
            )

    def validation_step(self, batch: Any, batch_idx: int) -> None:
        if self.trainer.received_sigterm and not self.fitting:
            raise SIGTERMException
        if batch_idx == 0:
            self.exhibits = Exhibits()
        # Scores must not depend on the hardware's taste in precision.
        with torch.autocast(self.device.type, enabled=False):
            self.scores.update(*self.score(batch))

    def test_step(self, batch: Any, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    @torch.no_grad()
    def _memorise(self) -> None:
        """Fill a retrieval network's bank under its present weights, alike in every process."""
        if isinstance(network := self.pipeline.network, Retrieval) and self._memorised_at != self.global_step:
            self._memorised_at = self.global_step
            rng = np.random.default_rng(self.data.seed)
            for start in range(0, network.dims.bank, self.data.batch_size):
                drawn = self.transfer_batch_to_device(self.data.draw(rng), self.device, 0)
                network.remember(start, *self.lesson(self.data.build(drawn, TensorRandom(start, self.device))))

    def on_validation_start(self) -> None:
        self.check_finite()
        if self.fitting:
            self._memorise()

    def on_train_end(self) -> None:
        self._memorise()

    def _end_evaluation(self, prefix: str) -> None:
        self.columns = {name: torch.atleast_1d(column) for name, column in self.scores.compute().items()}
        self.scores.reset()
        if not self.fitting:
            self.exhibits.gather()
            self.columns |= set_scores(self.exhibits, self.columns["number"], self.device)
        self.summary = self.summarise({name: column for name, column in self.columns.items() if name != "number"})
        for name, value in self.summary.items():
            self.log(f"{prefix}/{name}", value, prog_bar=name == self.MONITOR[0], sync_dist=True)

    def on_validation_epoch_end(self) -> None:
        self._end_evaluation("val")

    def on_test_epoch_end(self) -> None:
        self._end_evaluation("test")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.check_finite()
        record = {"format": CHECKPOINT_FORMAT, "stage": type(self).__name__, "blueprint": self.pipeline.blueprint()}
        checkpoint["partlab"] = json.dumps(
            {**record, "optimiser": self.optimiser_settings(), "validation": self.summary}
        )

    def check_checkpoint(self, path: Path, checkpoint: dict[str, Any], data: ShapeData, resuming: bool) -> None:
        """Refuse, by name, settings that the checkpoint's weights or optimiser would silently overrule."""
        saved, record = read_checkpoint(checkpoint)
        if record["stage"] != type(self).__name__:
            raise PartlabError(f"{path} belongs to a {record['stage']}; use its run's config.yaml")
        ours = getattr(self.pipeline, self.ROLE)
        theirs = getattr(saved, self.ROLE)
        pairs = {
            "--model.network": (type(ours).__name__, type(theirs).__name__),
            "--data.category and --data.parts": (data.category.part_names, saved.category.part_names),
            "--data.frame": (data.frame, saved.frame),
            "--model.dropped_share": (self.pipeline.dropped_share, saved.dropped_share),
            **{
                f"--size or --model.network.{name}": (value, theirs.arguments.get(name))
                for name, value in ours.arguments.items()
            },
        }
        if resuming:
            pairs |= {
                f"--model.{name}": (value, record["optimiser"].get(name))
                for name, value in self.optimiser_settings().items()
            }
        for option, (given, stored) in pairs.items():
            if given != stored:
                raise PartlabError(
                    f"{option}: {given} cannot apply to {path}, which has {stored}; drop it or start a new run"
                )

    def optimiser_settings(self) -> dict[str, Any]:
        return {"lr": self.lr, "weight_decay": self.weight_decay, "optimizer": self.optimizer}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """The checkpoint holds every network, so it opens without its upstream runs."""
        self.pipeline, record = read_checkpoint(checkpoint)
        self.summary = record["validation"]
        self.configure_model()


@cache
def _compiled_losses() -> Any:
    return torch.compile(Stage.drawn_losses, fullgraph=True, dynamic=False)


def read_checkpoint(checkpoint: dict[str, Any]) -> tuple[Pipeline, dict[str, Any]]:
    record = json.loads(checkpoint["partlab"])
    checkpoint["state_dict"] = migrate_weights(checkpoint["state_dict"], record["format"])
    prefix = "pipeline."
    weights = {
        name.removeprefix(prefix): value for name, value in checkpoint["state_dict"].items() if name.startswith(prefix)
    }
    return Pipeline.build(record["blueprint"], weights), record
