"""The captured step: sampling, forward and backward of any stage, replayed as one CUDA graph.

Clipping and the optimiser stay outside. They are a few fused kernels, and the schedule and resuming then work as ever.
"""

from typing import Any, Literal

import torch
from lightning import LightningModule
from torch import Tensor
from torch.func import functional_call

from partlab.errors import PartlabError
from partlab.ops.replay import Replay

StepKind = Literal["plain", "captured", "compiled"]


class CapturedStep:
    """Gives the loss terms of ``stage(drawn)``, and leaves their gradients, averaged over processes, in ``grad``."""

    def __init__(self, stage: LightningModule) -> None:
        trainer = stage.trainer
        if trainer.precision not in ("bf16-mixed", "32-true") or trainer.accumulate_grad_batches != 1:
            raise PartlabError(
                "--step captured and compiled need --trainer.precision bf16-mixed or 32-true, and "
                "--trainer.accumulate_grad_batches 1; change those, or use --step plain"
            )
        self.stage = stage
        self.bf16 = trainer.precision == "bf16-mixed"
        self.processes = trainer.world_size
        learning = {name: parameter for name, parameter in stage.named_parameters() if parameter.requires_grad}
        # Twins on the same memory carry none of DDP's hooks, which cannot be recorded.
        self.twins = {name: parameter.detach().requires_grad_() for name, parameter in learning.items()}
        sizes = [parameter.numel() for parameter in learning.values()]
        self.gradients = torch.zeros(sum(sizes), device=stage.device)
        pieces = zip(learning.values(), self.gradients.split(sizes), strict=True)
        self.owners = [(parameter, piece.view_as(parameter)) for parameter, piece in pieces]
        self.replay = Replay(self.work)

    def work(self, drawn: Any) -> dict[str, Tensor]:
        # Cached bf16 weights would be recorded once, and never see an update.
        with torch.autocast(self.stage.device.type, torch.bfloat16, self.bf16, cache_enabled=False):
            terms = functional_call(self.stage, self.twins, (drawn,))
        with torch.autocast(self.stage.device.type, enabled=False):
            loss = torch.stack(list(terms.values())).sum() / self.processes
            gradients = torch.autograd.grad(loss, list(self.twins.values()), materialize_grads=True)
            torch.cat([gradient.flatten() for gradient in gradients], out=self.gradients)
        return {name: term.detach() for name, term in terms.items()}

    def __call__(self, drawn: Any) -> dict[str, Tensor]:
        terms = self.replay(drawn)
        if self.processes > 1:
            torch.distributed.all_reduce(self.gradients)
        # Lightning clears them before each validation.
        for parameter, gradient in self.owners:
            if parameter.grad is None:
                parameter.grad = gradient
        return terms
