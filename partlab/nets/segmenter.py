"""DGCNN part segmentation, with heads for the object's heading and for whether it stands upright."""

from enum import IntEnum
from math import tau
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.nets.base import Minimums, Network, Size, SizeTable
from partlab.nets.layers import EdgeConv, Joined, mlp
from partlab.shapes.frames import Frame, turn
from partlab.shapes.sampling import subsample

HEADING_BINS = 36
POSE_VIEWS = 4
POSITION_WIDTH = 16


class Verdict(IntEnum):
    UPRIGHT = 0
    TIPPED = 1
    FOREIGN = 2


class Segmentation(NamedTuple):
    """Logits: (B, N, P + 1) parts and then clutter, (B, HEADING_BINS) headings, (B, 3) verdicts."""

    labels: Tensor
    heading: Tensor
    verdict: Tensor


def bin_angles(device: torch.device) -> Tensor:
    return torch.arange(HEADING_BINS, device=device) * (tau / HEADING_BINS)


def peak_angle(scores: Tensor) -> Tensor:
    """The angle of the best bin, refined by its neighbours. Symmetric objects have several; any will do."""
    angles = bin_angles(scores.device)
    near = (angles - angles[scores.argmax(-1, keepdim=True)]).cos() > 0.9
    weights = scores.masked_fill(~near, -torch.inf).softmax(-1)
    return torch.atan2((weights * angles.sin()).sum(-1), (weights * angles.cos()).sum(-1))


def _position_features(points: Tensor) -> Tensor:
    """(B, N, POSITION_WIDTH): coordinates, distance from the vertical axis, and Fourier features."""
    angles = torch.cat([4 * points, 10 * points], -1)
    return torch.cat([3 * points, 3 * points[..., ::2].norm(dim=-1, keepdim=True), angles.sin(), angles.cos()], -1)


class Segmenter(Network):
    """Labels points and finds the pose.

    Args:
        part_count: Set from the data.
        size: Set by the experiment's ``size``.
        dims: Overrides of single dimensions. With ``dynamic: 1`` the later layers take neighbours in feature
            space, as DGCNN does; with 0, among ever fewer farthest points, which is far cheaper on a CPU.
    """

    SIZES: ClassVar[SizeTable] = {
        "input_points": (128, 512, 2048),
        "neighbours": (6, 10, 40),
        "edge_width": (16, 48, 64),
        "global_width": (32, 256, 1024),
        "head_width": (16, 96, 256),
        "dynamic": (0, 0, 1),
    }
    MINIMUMS: ClassVar[Minimums] = {"input_points": ("neighbours", 16), "global_width": (2,), "head_width": (2,)}

    def __init__(self, part_count: int = 4, size: Size = "paper", dims: dict[str, int] | None = None) -> None:
        super().__init__(size, dims)
        edge = self.dims.edge_width
        wide = self.dims.global_width
        head = self.dims.head_width
        self.edges = nn.ModuleList(
            EdgeConv(before, edge) for before in (3, edge + POSITION_WIDTH, edge + POSITION_WIDTH)
        )
        self.mixers = nn.ModuleList(mlp(edge, edge, edge) for _ in self.edges)
        self.summarise = mlp(3 * edge, wide // 2, wide, norm=True)
        self.context = nn.Sequential(nn.LayerNorm(wide), mlp(wide, wide, wide, norm=True))
        self.labels = Joined(3 * edge + POSITION_WIDTH, wide, head, head, head // 2, part_count + 1)
        self.pose = mlp(wide, wide, HEADING_BINS + len(Verdict), norm=True)

    def forward(self, points: Tensor) -> Segmentation:
        """Logits for (B, N, 3) normalised points."""
        k = self.dims.neighbours
        size = points.shape[1]
        spread = ops.farthest_points(points, size // 4)
        first = self.edges[0](points, points, ops.knn_indices(points, points, k))
        mixed = self.mixers[0](first)
        levels = [first.to(mixed.dtype) + mixed]
        place = _position_features(points).to(mixed.dtype)
        for edge, mixer, count in zip(self.edges[1:], self.mixers[1:], (size // 4, size // 16), strict=True):
            features = torch.cat([levels[-1], place], -1)
            if self.dims.dynamic:
                neighbours = ops.feature_neighbours(features, k)
            else:
                chosen = spread[:, :count]
                neighbours = ops.gather(chosen, ops.knn_indices(points, ops.gather(points, chosen), min(k, count)))
            levels.append(levels[-1] + mixer(edge(features, features, neighbours)))
        local = torch.cat(levels, -1)
        whole = self.context(ops.max_pool(self.summarise(ops.gather(local, spread))))
        heading, verdict = self.pose(whole).float().split(HEADING_BINS, -1)
        return Segmentation(self.labels(torch.cat([local, place], -1), whole).float(), heading, verdict)

    def label(self, points: Tensor) -> Tensor:
        """(B, N, P + 1) logits for shuffled, posed clouds of any size and scale."""
        batch, size = points.shape[:2]
        chunk_count = -(-size // self.dims.input_points)
        filled = subsample(Frame.of(points).enter(points), chunk_count * self.dims.input_points)
        # The network knows one density, so a larger cloud is split into interleaved chunks.
        chunks = filled.unflatten(1, (-1, chunk_count)).transpose(1, 2).flatten(0, 1)
        logits = self(chunks).labels.unflatten(0, (batch, chunk_count)).transpose(1, 2).flatten(1, 2)
        return logits[:, (torch.arange(size, device=points.device) * filled.shape[1] + size - 1) // size]

    def predict(self, points: Tensor) -> Segmentation:
        """One pass over a sample of shuffled clouds of any size and scale."""
        sample = subsample(points, self.dims.input_points)
        return self(Frame.of(sample).enter(sample))

    def find_pose(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The (B,) headings of y-up clouds, and (B, 3) verdict probabilities, from views at several turns."""
        batch = len(points)
        steps = range(0, HEADING_BINS, HEADING_BINS // POSE_VIEWS)
        angles = bin_angles(points.device)
        seen = self.predict(
            torch.cat([turn(points.roll(i, 1), angles[step].expand(batch)) for i, step in enumerate(steps)])
        )
        views = seen.heading.log_softmax(-1).split(batch)
        heading = peak_angle(
            torch.stack([view.roll(-step, -1) for view, step in zip(views, steps, strict=True)]).mean(0)
        )
        # The network is sharpest near the canonical heading, so it corrects what is left from there.
        again = self.predict(turn(points, -heading))
        correction = peak_angle(again.heading.masked_fill(angles.cos() < 0.8, -torch.inf))
        verdicts = torch.cat([seen.verdict, again.verdict]).unflatten(0, (-1, batch))
        return heading + correction, verdicts.mean(0).softmax(-1)


def confident_labels(logits: Tensor, dropped_share: float) -> Tensor:
    """(B, N) parts, with -1 for clutter and for the share of points whose two best logits are closest."""
    best = logits.topk(2)
    margins = best.values[..., 0] - best.values[..., 1]
    labels = best.indices[..., 0]
    unsure = margins.topk(int(dropped_share * labels.shape[1]), largest=False, sorted=False).indices
    return labels.masked_fill(labels == logits.shape[-1] - 1, -1).scatter(1, unsure, -1)
