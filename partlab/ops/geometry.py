"""The public operators. A backend searches; gradients come from distances recomputed here, once for all backends."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor

from partlab.errors import PartlabError


@cache
def _backend(device_type: str) -> ModuleType:
    if device_type == "cpu":
        return import_module("partlab.ops.cpu")
    if device_type == "cuda" and find_spec("triton"):
        return import_module("partlab.ops.cuda")
    return import_module("partlab.ops.plain")


def _prepared(name: str, points: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return contiguous float32 points and int64 lengths that a kernel can index with safely."""
    if points.ndim != 3 or points.shape[2] != 3 or points.shape[1] == 0:
        raise PartlabError(f"{name} must have shape (B, N, 3) with N > 0, not {tuple(points.shape)}")
    batch, size = points.shape[:2]
    if lengths is None:
        lengths = torch.full((batch,), size, device=points.device)
    elif lengths.shape != (batch,):
        raise PartlabError(f"the lengths of {name} must have shape ({batch},), not {tuple(lengths.shape)}")
    return points.detach().float().contiguous(), lengths.to(points.device, torch.int64).clamp(0, size)


def _near_origin(anchor: Tensor, points: Tensor) -> Tensor:
    """Shift float64 clouds before the float32 search, which would round map coordinates away."""
    if points.dtype != torch.float64 or points.ndim != 3 or anchor.ndim != 3:
        return points
    return points - anchor[:, :1].nan_to_num(0, 0, 0)


def length_mask(lengths: Tensor, size: int) -> Tensor:
    """(B,) lengths to a (B, size) mask that is true on real points."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Mean over the last axis where ``mask`` holds; zero where it never does."""
    return torch.where(mask, values, 0).sum(-1) / mask.sum(-1).clamp(min=1)


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """Rows of (B, N, ...) ``values`` at (B, ...) ``indices``."""
    batch, size = values.shape[:2]
    starts = torch.arange(batch, device=values.device).view(-1, *[1] * (indices.ndim - 1)) * size
    rows = values.flatten(0, 1)
    flat = (indices + starts).flatten()
    if values.requires_grad and rows.ndim == 2 and rows.shape[1] < 16:
        # The backward pass of index_select pays per row, which narrow rows cannot repay.
        picked = values.gather(1, indices.flatten(1)[..., None].expand(-1, -1, rows.shape[1]))
    else:
        picked = rows.index_select(0, flat)
    return picked.view(*indices.shape, *values.shape[2:])


def _search(
    queries: Tensor, points: Tensor, k: int, query_lengths: Tensor | None, point_lengths: Tensor | None
) -> tuple[Tensor, Tensor]:
    flat_queries, query_lengths = _prepared("queries", _near_origin(points, queries), query_lengths)
    flat_points, point_lengths = _prepared("points", _near_origin(points, points), point_lengths)
    if len(queries) != len(points):
        raise PartlabError(f"both clouds need the same batch size, not {len(queries)} and {len(points)}")
    if not 1 <= k <= points.shape[1]:
        raise PartlabError(f"k must be between 1 and the number of points ({points.shape[1]}), not {k}")
    return _backend(points.device.type).knn(flat_queries, flat_points, k, query_lengths, point_lengths)


def knn_indices(queries: Tensor, points: Tensor, k: int) -> Tensor:
    """The (B, Q, k) indices of :func:`knn` alone."""
    return _search(queries, points, k, None, None)[1]


def knn(
    queries: Tensor,
    points: Tensor,
    k: int,
    query_lengths: Tensor | None = None,
    point_lengths: Tensor | None = None,
    squared: bool = False,
) -> tuple[Tensor, Tensor]:
    """Find the ``k`` nearest of (B, N, 3) ``points`` to each of (B, Q, 3) ``queries``.

    Returns:
        Euclidean distances (differentiable; squared on request) and indices, both (B, Q, k), nearest
        first. Padded queries, and slots beyond a cloud's length, hold distance 0 and index 0.
    """
    found, indices = _search(queries, points, k, query_lengths, point_lengths)
    precise = torch.promote_types(queries.dtype, torch.float32)
    if precise == torch.float32 and not (torch.is_grad_enabled() and (queries.requires_grad or points.requires_grad)):
        return found if squared else found.sqrt_(), indices
    offsets = queries.to(precise)[:, :, None] - gather(points.to(precise), indices)
    if query_lengths is not None:
        real = length_mask(query_lengths.to(offsets.device), queries.shape[1])
        offsets = torch.where(real[:, :, None, None], offsets, 0)
    if point_lengths is not None:
        offsets = torch.where(length_mask(point_lengths.to(offsets.device), k)[:, None, :, None], offsets, 0)
    # Unlike the root of a sum, vector_norm has a finite gradient at zero.
    return offsets.square().sum(-1) if squared else torch.linalg.vector_norm(offsets, dim=-1), indices


def nearest_distances(
    a: Tensor,
    b: Tensor,
    a_lengths: Tensor | None = None,
    b_lengths: Tensor | None = None,
    squared: bool = False,
) -> Tensor:
    """(B, N) distances from each point of ``a`` to its nearest point of ``b``."""
    return knn(a, b, 1, a_lengths, b_lengths, squared)[0][..., 0]


def chamfer(
    a: Tensor,
    b: Tensor,
    squared: bool = True,
    a_lengths: Tensor | None = None,
    b_lengths: Tensor | None = None,
) -> Tensor:
    """(B,) Chamfer distances: the two directed means added. A pair with an empty cloud gives 0."""

    def directed(start: Tensor, end: Tensor, lengths: Tensor | None, end_lengths: Tensor | None) -> Tensor:
        total = nearest_distances(start, end, lengths, end_lengths, squared).sum(1)
        size = start.shape[1]
        return total / (size if lengths is None else lengths.to(total.device).clamp(1, size))

    return directed(a, b, a_lengths, b_lengths) + directed(b, a, b_lengths, a_lengths)


def farthest_points(points: Tensor, count: int, lengths: Tensor | None = None) -> Tensor:
    """(B, count) indices, starting from point 0, each farthest from those before it.

    Ties go to the lowest index, so a cloud that runs out of distinct points repeats point 0.
    """
    flat, lengths = _prepared("points", _near_origin(points, points), lengths)
    if count < 1:
        raise PartlabError(f"count must be at least 1, not {count}")
    return _backend(points.device.type).farthest_points(flat, count, lengths)
