"""The rule that describes a part: its measurements, and the thresholds that turn them into words."""

from dataclasses import dataclass

import torch
from torch import Tensor

from partlab import ops
from partlab.shapes.categories import Category
from partlab.shapes.frames import bounds
from partlab.shapes.sampling import subsample

MEASURED_POINTS = 1024
GRID = 14
GIRTH_ANCHORS = 16
GIRTH_RADIUS = 0.07
MIN_WORD_SHARE = 0.1
TINY = 1e-6


@dataclass(frozen=True)
class Attribute:
    """A measurement and its two words. ``margin`` is the least visible distance from the median."""

    name: str
    low: str
    high: str
    margin: float


ATTRIBUTES = (
    Attribute("height", "low", "tall", 0.1),
    Attribute("length", "short", "long", 0.1),
    Attribute("width", "narrow", "wide", 0.06),
    Attribute("depth", "shallow", "deep", 0.06),
    Attribute("thickness", "thin", "thick", 0.15),
    Attribute("girth", "thin", "thick", 0.1),
    Attribute("incline", "upright", "inclined", 0.05),
    Attribute("curvature", "flat", "curved", 0.15),
    Attribute("solidity", "open", "solid", 0.04),
    Attribute("splay", "straight", "splayed", 0.05),
)


def _fit_sheet(unit: Tensor, across: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Fit ``across`` as a quadratic in (B, N, 2) ``unit``; return its slope, bend and residual."""
    u, v = unit.unbind(-1)
    terms = torch.stack([torch.ones_like(u), u, v, u * u, v * v], -1)
    ridge = 1e-3 * torch.eye(5, device=unit.device)
    normal = terms.mT @ terms / u.shape[1] + ridge
    fitted = torch.linalg.solve_ex(normal, terms.mT @ across[..., None] / u.shape[1]).result
    residual = across - (terms @ fitted)[..., 0]
    return fitted[:, 2, 0], fitted[:, 3:, 0].norm(dim=-1), (residual.square().mean(1) + TINY).sqrt()


def _girth(points: Tensor) -> Tensor:
    """Spread across the locally longest direction: small for rods, large for blocks and panels."""
    anchors = ops.gather(points, ops.farthest_points(points, GIRTH_ANCHORS)).detach()
    closeness = 2 * anchors @ points.mT - points.square().sum(-1)[:, None]
    weights = (closeness.detach() / (2 * GIRTH_RADIUS**2)).softmax(-1)
    moments = weights @ torch.cat([points, (points[..., None] * points[..., None, :]).flatten(2)], -1)
    means = moments[..., :3]
    spread = moments[..., 3:].unflatten(-1, (3, 3)) - means[..., None] * means[..., None, :]
    trace = spread.diagonal(dim1=-2, dim2=-1).sum(-1)
    minor = (trace.square() - spread.square().sum((-2, -1))) / (2 * trace + TINY)
    return (minor.clamp(min=0) + TINY).sqrt().mean(1)


def _solidity(unit: Tensor) -> Tensor:
    """The share of a grid over the part's outline that its (B, N, 2) projection covers."""
    cells = (torch.arange(GRID, device=unit.device) + 0.5) / GRID * 2 - 1
    u, v = (1 - (unit.mT[..., None] - cells).abs() * GRID / 2).clamp(min=0).unbind(1)
    counts = u.mT @ v * (MEASURED_POINTS / unit.shape[1])
    return (1 - (-counts / 2).exp()).mean((1, 2))


def _splay(points: Tensor, rise: Tensor) -> Tensor:
    """How much farther from the vertical axis the bottom lies than the upper half."""
    reach = (points[..., 0].square() + points[..., 2].square() + TINY).sqrt()
    bottom = (-6 * (rise + 0.9).square()).softmax(1)
    upper = (-6 * (rise - 0.3).square()).softmax(1)
    return ((bottom * reach).sum(1) / (upper * reach).sum(1)).log()


def measure(part: Tensor, rest_extent: Tensor, normal: Tensor) -> Tensor:
    """Differentiable (B, A) values of ``ATTRIBUTES``. Ratios are logarithms.

    Args:
        part: (B, N, 3), y up and facing +z.
        rest_extent: (B, 3) side lengths of the rest of the shape, which sizes are relative to.
        normal: (B,) each part's :attr:`Part.normal`.
    """
    with torch.autocast(part.device.type, enabled=False):
        rest_size = rest_extent.norm(dim=-1, keepdim=True) + TINY
        points = subsample(part.float(), min(part.shape[1], MEASURED_POINTS)) / rest_size[..., None]
        low, high = bounds(points)
        points = points - (low + high)[:, None] / 2
        extent = high - low + 1e-3
        unit = 2 * points / extent[:, None]
        # Sideways and upward axes of the view along the normal: (z, y) for x, (x, z) for y, (x, y) for z.
        plane = torch.stack([2 * (normal == 0), 1 + (normal == 1)], -1)
        seen = unit.take_along_dim(plane[:, None], 2)
        slope, bend, thickness = _fit_sheet(seen, points.take_along_dim(normal[:, None, None], 2)[..., 0])
        sideways = (extent * rest_size / rest_extent.maximum(0.1 * rest_size)).log()
        values = {
            "height": extent[:, 1].log(),
            "length": extent[:, 1].log(),
            "width": sideways[:, 0],
            "depth": sideways[:, 2],
            "thickness": thickness.log(),
            "girth": _girth(points).log(),
            "incline": torch.atan(-2 * slope / extent.take_along_dim(plane[:, 1:], 1)[:, 0]),
            "curvature": (bend + 0.01).log(),
            "solidity": _solidity(seen),
            "splay": _splay(points, unit[..., 1].detach()),
        }
        return torch.stack([values[attribute.name] for attribute in ATTRIBUTES], -1)


@dataclass
class Thresholds:
    """For each part and attribute, (P, A): where each word begins, the median, and whether it varies."""

    low: Tensor
    median: Tensor
    high: Tensor
    varies: Tensor

    @classmethod
    def fit(cls, category: Category, values: Tensor) -> Thresholds:
        """Fit to (S, P, A) training measurements, NaN where a shape lacks the part.

        A word applies to the outer third on its side, if that is a visible margin from the median. An
        attribute varies when each of its words applies to a tenth of the parts.
        """
        lower, median, upper = values.nanquantile(torch.tensor([1 / 3, 0.5, 2 / 3]), dim=0).nan_to_num()
        margin = torch.tensor([attribute.margin for attribute in ATTRIBUTES])
        low = lower.minimum(median - margin)
        high = upper.maximum(median + margin)
        rarer = (values < low).sum(0).minimum((values > high).sum(0))
        wanted = torch.tensor([[a.name in part.attributes for a in ATTRIBUTES] for part in category.parts])
        return cls(low, median, high, wanted & (rarer >= (MIN_WORD_SHARE * values.isfinite().sum(0)).clamp(min=1)))

    def sides(self, values: Tensor) -> Tensor:
        """(..., P, A): -1 where the low word applies, 1 for the high word, 0 for neither."""
        return ((values > self.high).long() - (values < self.low).long()) * self.varies
