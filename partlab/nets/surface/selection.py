"""Which of the points that the field found are added to a scan."""

from torch import Tensor

from partlab import ops
from partlab.nets.base import Observation
from partlab.nets.surface.grain import FAR, Grain
from partlab.nets.surface.hidden_base import HiddenBase
from partlab.nets.surface.volume import Volume

# New points keep this many times the scan's spacing away from it, within these shares of the diagonal.
GAP_SPACINGS = 3.2
MIN_GAP = 0.012
MAX_GAP = 0.028
MIN_WHOLE_PROBABILITY = 0.02
# An input that seems whole is added to only around points this sure and this far from it, as a missing leg's are.
SEED_PROBABILITY = 0.78
SEED_DISTANCE = 0.08
LAYERS = 20
LAYER_SHARE = 0.6


def _layer_thresholds(heights: Tensor, probability: Tensor, volume: Volume, threshold: float) -> Tensor:
    """An object has surface at every height, so where all of a layer is in doubt its likeliest points are kept."""
    low, high = volume.box[..., 1].split(1, 1)
    level = (heights - low) / (high - low).clamp(min=1e-6)
    layers = (level * LAYERS).long().clamp(0, LAYERS - 1)
    best = probability.new_zeros(len(heights), LAYERS).scatter_reduce(1, layers, probability, "amax").gather(1, layers)
    return (LAYER_SHARE * best).clamp(threshold / 6, threshold).where((level >= 0) & (level <= 1), threshold)


def select(
    points: Tensor,
    probability: Tensor,
    seen: Observation,
    volume: Volume,
    base: HiddenBase,
    whole: Tensor,
    threshold: float,
) -> Tensor:
    """A mask of the (B, Q, 3) points to add, given the (B, Q) probability that each lies on the surface."""
    heights = points[..., 1]
    diagonal = volume.diagonal[:, 0]
    distances = ops.nearest_distances(points, seen.points) / diagonal
    kept = distances > (GAP_SPACINGS * Grain.of(seen.points).spacing / diagonal).clamp(MIN_GAP, MAX_GAP)
    kept &= probability > _layer_thresholds(heights, probability, volume, threshold)
    kept &= ~volume.on_floor[:, None] | (heights >= volume.box[:, :1, 1])

    is_whole = whole[:, None] > MIN_WHOLE_PROBABILITY
    # What a prior was asked for is wanted in any case.
    if seen.proposal is not None or not is_whole.any():
        return kept
    below = heights < base.bottom - MIN_GAP * diagonal
    seeds = kept & ~below & (probability > SEED_PROBABILITY) & (distances > SEED_DISTANCE)
    near_seed = (
        ops.nearest_distances(points, points.masked_fill(~seeds[..., None], FAR)) < 1.3 * SEED_DISTANCE * diagonal
    )
    return kept & (~is_whole | near_seed | below & volume.on_floor[:, None])
