"""AdamW with Muon's orthogonalised updates for hidden matrices, which pays on short schedules.

torch's own Muon takes only matrices, and Lightning steps a single optimiser; this one serves both kinds of
parameter, and orthogonalises matrices of one shape together.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 4
MIN_SIDE = 16
# Gives an orthogonal update about the size of AdamW's, so that both share one learning rate.
UPDATE_RMS = 0.3


def is_hidden_matrix(parameter: Tensor) -> bool:
    return parameter.ndim == 2 and min(parameter.shape) >= MIN_SIDE


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of (K, rows, columns) wide matrices towards 1."""
    a, b, c = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices


class MuonAdamW(torch.optim.AdamW):
    """Groups with ``muon=True`` get Muon's update, computed in ``dtype``; the others AdamW's."""

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype, **kwargs: Any) -> None:
        super().__init__(groups, **kwargs)
        self.dtype = dtype

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        groups = self.param_groups
        self.param_groups = [group for group in groups if not group["muon"]]
        try:
            super().step()
        finally:
            self.param_groups = groups
        for group in groups:
            if group["muon"]:
                self._step_matrices(group)
        return loss

    @torch.no_grad()
    def _step_matrices(self, group: dict[str, Any]) -> None:
        matrices = [matrix for matrix in group["params"] if matrix.grad is not None]
        if not matrices:
            return
        for matrix in matrices:
            if not self.state[matrix]:
                self.state[matrix].update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
        gradients = [matrix.grad for matrix in matrices]
        momenta = [self.state[matrix]["momentum"] for matrix in matrices]
        # On a GPU the time goes into launching kernels, so each operation takes all matrices at once.
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
        alike = defaultdict(list)
        for matrix, update in zip(matrices, torch._foreach_lerp(gradients, momenta, MOMENTUM), strict=True):
            pair = (matrix.T, update.T) if len(matrix) > matrix.shape[1] else (matrix, update)
            alike[pair[0].shape].append(pair)
        for (_, columns), pairs in alike.items():
            updates = torch.stack([update for _, update in pairs])
            updates = _orthogonalise((updates / (updates.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(self.dtype))
            rate = -group["lr"] * UPDATE_RMS * columns**0.5
            torch._foreach_add_([matrix for matrix, _ in pairs], updates.float().unbind(), alpha=rate)
