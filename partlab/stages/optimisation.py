"""The optimiser and the schedule that stages use unless they bring their own."""

from collections import defaultdict
from collections.abc import Iterable
from math import cos, pi
from typing import Any, NamedTuple

import torch
from lightning import Trainer
from torch import Tensor, nn

from partlab.errors import PartlabError
from partlab.stages.muon import MuonAdamW, is_hidden_matrix

WARM_UP_SHARE = 0.03
FINAL_RATE = 0.02
BETAS = (0.9, 0.99)


class Learner(NamedTuple):
    """A module that learns, its peak rate, and whether Muon may update its hidden matrices."""

    module: nn.Module
    lr: float
    muon: bool = True


def progress(trainer: Trainer) -> float:
    """The share of the training that is done."""
    return trainer.global_step / trainer.estimated_stepping_batches


def scheduled_optimizer(
    learners: Iterable[Learner],
    trainer: Trainer,
    weight_decay: float,
    muon: bool,
    betas: tuple[float, float] = BETAS,
    updates: int = 1,
) -> Any:
    """One entry of ``configure_optimizers``: the rate rises over the first 3% of the steps, and falls as a cosine.

    ``updates`` is how often the optimiser is stepped in each step of the training.
    """
    groups: dict[tuple[float, bool, bool], list[nn.Parameter]] = defaultdict(list)
    for learner in learners:
        for parameter in learner.module.parameters():
            if parameter.requires_grad:
                decays = parameter.ndim > 1
                groups[learner.lr, decays, muon and learner.muon and is_hidden_matrix(parameter)].append(parameter)
    optimizer = MuonAdamW(
        [
            {"params": parameters, "lr": lr, "weight_decay": weight_decay * decays, "muon": by_muon}
            for (lr, decays, by_muon), parameters in groups.items()
        ],
        torch.bfloat16 if "bf16" in trainer.precision else torch.float32,
        betas=betas,
        fused=trainer.strategy.root_device.type in ("cpu", "cuda") and trainer.precision != "16-mixed",
    )
    total = updates * trainer.estimated_stepping_batches
    if not 0 < total < float("inf"):
        raise PartlabError("the learning rate needs an end: set --trainer.max_epochs or --trainer.max_steps")

    def factor(step: int) -> float:
        warm_up = (step + 1) / (WARM_UP_SHARE * total + 1)
        decay = FINAL_RATE + (1 - FINAL_RATE) * (1 + cos(pi * min(step / total, 1))) / 2
        return min(warm_up, decay)

    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def set_own_gradients(optimizer: torch.optim.Optimizer, loss: Tensor, max_norm: float | None) -> None:
    """Give one optimiser's parameters, and no others, the gradient of ``loss``, averaged over processes."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    with torch.autocast(loss.device.type, enabled=False):
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    if torch.distributed.is_initialized():
        torch.distributed.all_reduce(flat)
        flat /= torch.distributed.get_world_size()
    for parameter, gradient in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
        parameter.grad = gradient.view_as(parameter)
    if max_norm:
        nn.utils.clip_grad_norm_(parameters, max_norm)
