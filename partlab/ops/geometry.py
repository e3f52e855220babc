"""The public operators. A backend searches; gradients come from distances recomputed here, once for all backends."""

import torch
from torch import Tensor

from partlab.errors import PartlabError
from partlab.ops import searches


def check_clouds(*clouds: Tensor) -> None:
    for cloud in clouds:
        if cloud.ndim != 3 or cloud.shape[2] != 3 or cloud.shape[1] == 0:
            raise PartlabError(f"clouds must have shape (B, N, 3) with N > 0, not {tuple(cloud.shape)}")
        if cloud.shape[0] != clouds[0].shape[0]:
            raise PartlabError(f"both clouds need the same batch size, not {len(clouds[0])} and {len(cloud)}")


def _prepared(points: Tensor, lengths: Tensor | None, anchor: Tensor) -> tuple[Tensor, Tensor]:
    """Return contiguous float32 points and int64 lengths that a kernel can index with safely."""
    batch, size = points.shape[:2]
    if points.dtype == torch.float64:
        # The float32 search would round map coordinates away.
        points = points - anchor[:, :1].nan_to_num(0, 0, 0)
    if lengths is None:
        lengths = torch.full((batch,), size, device=points.device)
    elif lengths.shape == (batch,):
        lengths = lengths.to(points.device, torch.int64).clamp(0, size)
    else:
        raise PartlabError(f"lengths must have shape ({batch},), not {tuple(lengths.shape)}")
    return points.detach().float().contiguous(), lengths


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
    a: Tensor, b: Tensor, k: int, a_lengths: Tensor | None, b_lengths: Tensor | None, both: bool = False
) -> tuple[Tensor, Tensor]:
    check_clouds(a, b)
    if not 1 <= k <= b.shape[1]:
        raise PartlabError(f"k must be between 1 and the number of points ({b.shape[1]}), not {k}")
    flat_a, a_lengths = _prepared(a, a_lengths, b)
    flat_b, b_lengths = _prepared(b, b_lengths, b)
    return searches.knn(flat_a, flat_b, k, a_lengths, b_lengths, both)


def _search_suffices(a: Tensor, b: Tensor) -> bool:
    """Whether a search's own float32 distances will do, which carry no gradient."""
    return a.dtype != torch.float64 and not (torch.is_grad_enabled() and (a.requires_grad or b.requires_grad))


def _distances(
    queries: Tensor,
    points: Tensor,
    indices: Tensor,
    query_lengths: Tensor | None,
    point_lengths: Tensor | None,
    squared: bool,
) -> Tensor:
    """Differentiable (B, Q, k) distances to the points that a search found."""
    precise = torch.promote_types(queries.dtype, torch.float32)
    # With the coordinates in front, every operation below runs along whole rows.
    flat = indices.flatten(1)[:, None].expand(-1, 3, -1)
    nearest = points.to(precise).mT.gather(2, flat).unflatten(2, indices.shape[1:])
    offsets = nearest - queries.to(precise).mT[..., None]
    if query_lengths is not None:
        real = length_mask(query_lengths.to(offsets.device), queries.shape[1])
        offsets = torch.where(real[:, None, :, None], offsets, 0)
    if point_lengths is not None:
        offsets = torch.where(
            length_mask(point_lengths.to(offsets.device), indices.shape[2])[:, None, None], offsets, 0
        )
    squares = (offsets * offsets).sum(1)
    # The root has no finite gradient at zero.
    return squares if squared else squares.clamp(min=torch.finfo(precise).tiny).sqrt() * squares.sign().detach()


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
    squares, indices = _search(queries, points, k, query_lengths, point_lengths)
    if _search_suffices(queries, points):
        return squares if squared else squares.sqrt_(), indices
    return _distances(queries, points, indices, query_lengths, point_lengths, squared), indices


def nearest_distances(
    a: Tensor, b: Tensor, a_lengths: Tensor | None = None, b_lengths: Tensor | None = None, squared: bool = False
) -> Tensor:
    """(B, N) distances from each point of ``a`` to its nearest point of ``b``."""
    return knn(a, b, 1, a_lengths, b_lengths, squared)[0][..., 0]


def two_way_distances(
    a: Tensor, b: Tensor, a_lengths: Tensor | None = None, b_lengths: Tensor | None = None, squared: bool = False
) -> tuple[Tensor, Tensor]:
    """:func:`nearest_distances` from ``a`` to ``b`` and back, in one search."""
    squares, indices = _search(a, b, 1, a_lengths, b_lengths, both=True)
    sizes = (a.shape[1], b.shape[1])
    if _search_suffices(a, b):
        there, back = (squares if squared else squares.sqrt_()).squeeze(2).split_with_sizes(sizes, 1)
        return there, back
    there, back = indices.split_with_sizes(sizes, 1)
    return (
        _distances(a, b, there, a_lengths, b_lengths, squared)[..., 0],
        _distances(b, a, back, b_lengths, a_lengths, squared)[..., 0],
    )


def chamfer(
    a: Tensor, b: Tensor, squared: bool = True, a_lengths: Tensor | None = None, b_lengths: Tensor | None = None
) -> Tensor:
    """(B,) Chamfer distances: the two directed means added. A pair with an empty cloud gives 0."""

    def mean(distances: Tensor, lengths: Tensor | None) -> Tensor:
        if lengths is None:
            return distances.mean(1)
        return distances.sum(1) / lengths.to(distances.device).clamp(1, distances.shape[1])

    there, back = two_way_distances(a, b, a_lengths, b_lengths, squared)
    return mean(there, a_lengths) + mean(back, b_lengths)


def farthest_points(points: Tensor, count: int, lengths: Tensor | None = None) -> Tensor:
    """(B, count) indices, starting from point 0, each farthest from those before it.

    Ties go to the lowest index, so a cloud that runs out of distinct points repeats point 0.
    """
    check_clouds(points)
    if count < 1:
        raise PartlabError(f"count must be at least 1, not {count}")
    flat, lengths = _prepared(points, lengths, points)
    return searches.farthest_points(flat, count, lengths)
