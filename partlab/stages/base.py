"""What all stages share: a network to train, the step, evaluation under a protocol, and checkpoints."""

from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from lightning import LightningModule
from torch import Tensor, nn

from partlab.data import ShapeData
from partlab.data.sensor import TensorRandom
from partlab.errors import PartlabError
from partlab.inference import model_file
from partlab.inference.kinds import check_storable
from partlab.inference.model_file import TRAINED_SHAPES, StoredModel
from partlab.inference.pipeline import Pipeline
from partlab.nets import Network, Size
from partlab.protocols import Evaluation, Protocol, Scores
from partlab.runs import checkpoint_file
from partlab.runs.checkpoint_file import CHECKPOINT_FORMAT, Checkpoint
from partlab.shapes.categories import Category
from partlab.shapes.signatures import join_signatures, no_signatures
from partlab.stages.capture import CapturedStep, StepKind
from partlab.stages.optimisation import Learner, scheduled_optimizer, set_own_gradients
from partlab.stages.transfer import take_weights


class Stage(LightningModule):
    """Trains one network. A subclass gives its ``losses``, its ``protocol`` and the ``method`` that is scored.

    Args:
        network: The network.
        lr: The peak learning rate. It rises over the first 3% of the steps, then falls as a cosine. By default
            the paper's at paper size, and a higher one for the smaller sizes' short schedules.
        weight_decay: For matrices only.
        optimizer: By default the papers' AdamW at paper size, and Muon for hidden matrices at the smaller sizes.
        size: Chooses those defaults; by default the network's.
        upstream: By role, the finished runs that this stage builds on.
        init_from: A finished run or model file whose weights this one starts from.
    """

    MONITOR: tuple[str, str]
    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 1.5e-3, "paper": 5e-4}
    DATA: ClassVar[type[ShapeData]] = ShapeData
    ROLE: ClassVar[str] = "network"

    def __init__(
        self,
        network: Network,
        lr: float | None = None,
        weight_decay: float = 5e-4,
        optimizer: Literal["adamw", "muon"] | None = None,
        size: Size | None = None,
        upstream: dict[str, str | None] | None = None,
        init_from: str | None = None,
    ) -> None:
        super().__init__()
        self.size = size or network.size
        self.lr = self.RATES[self.size] if lr is None else lr
        self.weight_decay = weight_decay
        self.optimizer = optimizer or ("adamw" if self.size == "paper" else "muon")
        self.upstream = {role: run for role, run in (upstream or {}).items() if run}
        self.init_from = init_from
        self.pipeline = Pipeline(Category("", ()))
        setattr(self.pipeline, self.ROLE, network)
        # The user's own classes that stored files may name.
        self.network_classes: list[type[Network]] = [type(network)]
        self.trained_shapes = no_signatures()
        self.diverged = nn.Buffer(torch.tensor(False), persistent=False)
        self.step_kind: StepKind = "plain"
        self.captured: CapturedStep | None = None
        self.data: Any = None
        self.processes = 1
        self.assembled = False
        self.scores: Scores | None = None
        self.validation_means: dict[str, float] = {}

    # What a subclass provides.

    def losses(self, batch: Any) -> dict[str, Tensor]:
        """The terms of the loss, already weighted."""
        raise NotImplementedError

    def protocol(self, data: Any, split: str, fitting: bool = False) -> Protocol:
        """The benchmark on a split; with ``fitting``, the one that chooses the best checkpoint."""
        raise NotImplementedError

    def method(self) -> Any:
        """What the protocol scores."""
        raise NotImplementedError

    def prepare(self, data: Any) -> None:
        """Complete the pipeline for a new run, from the data and the upstream runs."""

    def learners(self) -> list[Learner]:
        """The modules that learn. All others are frozen."""
        return [Learner(self.network, self.lr)]

    def optimiser_settings(self) -> dict[str, Any]:
        """The arguments that a resumed optimiser would overrule."""
        return {"lr": self.lr, "weight_decay": self.weight_decay, "optimizer": self.optimizer}

    @classmethod
    def network_defaults(cls, arguments: Mapping[str, Any], data: Any) -> dict[str, Any]:
        """Values for the network's arguments that are left open, given this stage's own arguments."""
        return {}

    def upstream_options(self, role: str) -> dict[str, Any]:
        """Options, such as ``model.lr``, for the run that fills a role."""
        return {}

    def needs_role(self, role: str) -> bool:
        """False for an upstream role that this stage's arguments leave no use for, so that it is not trained."""
        return True

    def roles_from_initial(self, data: Any) -> set[str]:
        """The upstream roles that the ``init_from`` model fills."""
        return set()

    def about(self) -> dict[str, Any]:
        """What the model file says besides its data and scores."""
        return {}

    def finish(self, folder: Path) -> None:
        """Write whatever else belongs in a finished run's folder."""

    # Getting ready.

    @property
    def network(self) -> Any:
        return getattr(self.pipeline, self.ROLE)

    @cached_property
    def initial(self) -> StoredModel | None:
        return None if self.init_from is None else model_file.read(self.init_from, self.network_classes)

    def borrow(self, role: str) -> StoredModel:
        """The model of the upstream run that fills a role."""
        if role not in self.upstream:
            raise PartlabError(f"{type(self).__name__} needs upstream.{role}: name an experiment or a finished run")
        model = model_file.read(self.upstream[role], self.network_classes)
        self.trained_shapes = join_signatures(self.trained_shapes, model.trained_shapes)
        self._borrowed.add(role)
        return model

    def assemble(self, data: ShapeData) -> None:
        """Build the pipeline of a new run."""
        check_storable(self.network)
        self.pipeline.category = data.category
        self.pipeline.frame = data.frame
        self._borrowed: set[str] = set()
        self.prepare(data)
        if unused := sorted(self.upstream.keys() - self._borrowed):
            raise PartlabError(f"{type(self).__name__} has no use for upstream.{unused[0]} here; set it to null")
        if self.initial is not None:
            take_weights(self.network, getattr(self.initial.pipeline, self.ROLE), str(self.init_from))
            self.trained_shapes = join_signatures(self.trained_shapes, self.initial.trained_shapes)
        self.assembled = True

    @classmethod
    def check_data(cls, data: object) -> None:
        if not isinstance(data, cls.DATA):
            raise PartlabError(f"{cls.__name__} needs data of class {cls.DATA.__name__}")

    def setup(self, stage: str) -> None:
        self.data = self.trainer.datamodule  # type: ignore[attr-defined]
        self.processes = self.trainer.world_size
        self.check_data(self.data)
        if not self.assembled:
            self.assemble(self.data)
        if stage == "fit":
            self.trained_shapes = join_signatures(self.trained_shapes, self.data.training_signatures())

    @property
    def fitting(self) -> bool:
        return self.trainer.state.fn == "fit"

    # Training.

    def configure_model(self) -> None:
        learning = {id(parameter) for learner in self.learners() for parameter in learner.module.parameters()}
        for parameter in self.parameters():
            if id(parameter) not in learning:
                parameter.requires_grad_(False)

    def optimizer_for(self, learners: list[Learner]) -> Any:
        return scheduled_optimizer(learners, self.trainer, self.weight_decay, self.optimizer == "muon")

    def configure_optimizers(self) -> Any:
        return self.optimizer_for(self.learners())

    def update(self, index: int, loss: Tensor, max_norm: float | None = None) -> Tensor:
        """Step one of several optimisers, and its schedule, on a loss; returns that loss without its graph.

        For stages that turn ``automatic_optimization`` off and call this from ``losses``. Optimiser 0 counts the
        steps, so update it once in each.
        """
        optimizer = self.trainer.optimizers[index]
        set_own_gradients(optimizer, loss, max_norm)
        with torch.autocast(self.device.type, enabled=False):
            (optimizer if index else self.trainer.strategy._lightning_optimizers[0]).step()
        # Autocast keeps its copies of the weights until the step ends.
        torch.clear_autocast_cache()
        for config in self.trainer.lr_scheduler_configs:
            if config.scheduler.optimizer is optimizer:
                config.scheduler.step()  # type: ignore[call-arg]
        return loss.detach()

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """Lightning refuses to clip for a fused optimiser, though bf16 has no gradient scale to get wrong."""
        if gradient_clip_val:
            clip = nn.utils.clip_grad_value_ if gradient_clip_algorithm == "value" else nn.utils.clip_grad_norm_
            clip(self.parameters(), gradient_clip_val)

    def on_train_start(self) -> None:
        if not self.automatic_optimization and (self.step_kind != "plain" or self.trainer.precision == "16-mixed"):
            raise PartlabError(f"{type(self).__name__} steps its own optimisers; use --step plain, and bf16 or float32")
        if self.step_kind != "plain":
            self.captured = CapturedStep(self)
        if isinstance(wrapper := self.trainer.model, nn.parallel.DistributedDataParallel):
            # Only running statistics change in a step, and the word embeddings are large.
            wrapper.broadcast_buffers = any(getattr(m, "track_running_stats", False) for m in self.modules())
            wrapper.require_backward_grad_sync = self.captured is None

    def drawn_losses(self, drawn: Any) -> dict[str, Tensor]:
        with torch.autocast(self.device.type, enabled=False):
            batch = self.data.build(drawn, TensorRandom(None, self.device), self.network.dims.input_points)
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
        generator = torch.default_generator if self.device.type == "cpu" else torch.get_device_module(self.device)
        generator.manual_seed(seed)
        logs = (self.global_step + 1) % self.trainer.log_every_n_steps == 0  # type: ignore[attr-defined]
        terms = (self.captured or self)(drawn)
        loss = torch.stack(list(terms.values())).sum()
        self.diverged.logical_or_(~loss.isfinite())
        if logs:
            self.check_finite()
            self.log("loss", loss, prog_bar=True, batch_size=1)
            self.log_dict({f"train/{name}": term for name, term in terms.items()}, batch_size=1)
        return loss

    def check_finite(self) -> None:
        if self.trainer.strategy.reduce_boolean_decision(bool(self.diverged), all=False):
            raise PartlabError(
                f"the loss was not finite by step {self.global_step}; earlier checkpoints are intact. Lower --model.lr"
            )

    # Evaluation.

    def evaluation_cases(self, split: str) -> Any:
        """The numbered cases that the data's loader is to go through."""
        self._protocol = protocol = self.protocol(self.data, split, self.fitting)
        if self.fitting:
            return protocol.validation_cases(self.trained_shapes, self.data.allow_overlap, self.data.val_cases)
        protocol.check_unseen(self.trained_shapes, self.data.allow_overlap)
        return protocol.cases

    def on_validation_start(self) -> None:
        self.check_finite()
        self._evaluation = Evaluation(self._protocol, brief=self.fitting)

    def on_test_start(self) -> None:
        self._evaluation = Evaluation(self._protocol)

    def validation_step(self, batch: Any, batch_idx: int) -> None:
        # Scores must not depend on the hardware's taste in precision.
        with torch.autocast(self.device.type, enabled=False):
            self._evaluation.update(self.method(), batch)

    def test_step(self, batch: Any, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def _end_evaluation(self, prefix: str) -> None:
        self.scores = self._evaluation.compute()
        if self.fitting:
            self.validation_means = self.scores.means
        for name, value in self.scores.means.items():
            self.log(f"{prefix}/{name}", value, prog_bar=name == self.MONITOR[0], sync_dist=True)

    def on_validation_epoch_end(self) -> None:
        self._end_evaluation("val")

    def on_test_epoch_end(self) -> None:
        self._end_evaluation("test")

    # Storing.

    def save_model(self, path: str | Path, **about: Any) -> None:
        """Write the present weights as a model file, for a stage that was fitted without `partlab fit`."""
        record = {"steps": self.global_step, "validation": self.validation_means, **about}
        model_file.save(StoredModel(self.pipeline, self.describe() | record, self.trained_shapes), Path(path))

    def describe(self) -> dict[str, Any]:
        identity = {"experiment": type(self).__name__, "size": self.size, "seed": self.data.seed}
        return identity | {"data": self.data.describe("train", "val"), **self.about()}

    def on_save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.check_finite()
        checkpoint[TRAINED_SHAPES] = self.trained_shapes
        checkpoint_file.add_to_record(
            checkpoint,
            format=CHECKPOINT_FORMAT,
            stage=type(self).__name__,
            blueprint=self.pipeline.blueprint(),
            optimiser=self.optimiser_settings(),
            validation=self.validation_means,
        )

    def on_load_checkpoint(self, checkpoint: Checkpoint) -> None:
        """The checkpoint holds every network, so it opens without its upstream runs."""
        checkpoint_file.migrate_checkpoint(checkpoint)
        pipeline = checkpoint_file.checkpoint_pipeline(checkpoint, self.network_classes)
        # This stage's own network stays, with its class and its sampler's settings, and is given the weights.
        setattr(pipeline, self.ROLE, self.network)
        self.pipeline = pipeline
        self.trained_shapes = join_signatures(self.trained_shapes, checkpoint[TRAINED_SHAPES])
        self.validation_means = checkpoint_file.checkpoint_record(checkpoint)["validation"]
        self.assembled = True
        self.configure_model()


@cache
def _compiled_losses() -> Any:
    return torch.compile(Stage.drawn_losses, fullgraph=True, dynamic=False)
