"""PPCC: completion part by part, with a transformer that relates the parts."""

from dataclasses import replace
from types import SimpleNamespace
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab import ops
from partlab.nets.base import CompletionNetwork, Minimums, Observation, PartPrediction, Prediction, Size, SizeTable
from partlab.nets.layers import Block, ExactLinear, Joined, PointNet, cloud_head, mlp
from partlab.nets.upsampler import CHILDREN, OFFSET_SCALE, Upsampler
from partlab.shapes.sampling import pick

OUTPUT_POINTS = 2048
COARSE_POINTS = 512
# A smaller share of the input is more likely a few wrong labels than a part.
MIN_ENCODED_SHARE = 0.01
# Below this share the scan has too little of a part for the refiner to go by.
MIN_VISIBLE_SHARE = 0.025
SCAN_NEIGHBOURS = 3


class PartDecoder(nn.Module):
    """Grows each part from its feature: (B, P, C) to coarse and dense clouds."""

    def __init__(self, dims: SimpleNamespace, count: int) -> None:
        super().__init__()
        wide = dims.global_width
        point = dims.point_width
        hidden = dims.decoder_width
        self.expand = mlp(dims.width, wide, wide, norm=True)
        self.coarse = nn.Sequential(nn.Linear(wide, wide), nn.ReLU(), ExactLinear(wide, 3 * count))
        self.query = Joined(3, wide, dims.query_width, dims.query_width, point)
        self.place = mlp(3, hidden // 2, hidden // 2, point)
        self.mix = Joined(2 * point, point, hidden, hidden // 2, point)
        self.split = Joined(2 * point, point, hidden, hidden, 3 * CHILDREN)

    def forward(self, features: Tensor) -> list[Tensor]:
        code = self.expand(features)
        coarse = self.coarse(code).unflatten(-1, (-1, 3))
        queries = self.query(4 * coarse, code)
        placed = self.place(4 * coarse)
        mixed = self.mix(torch.cat([placed, queries], -1), ops.max_pool(placed))
        offsets = self.split(torch.cat([mixed, queries], -1), ops.max_pool(mixed)).float()
        dense = coarse[..., None, :] + OFFSET_SCALE * offsets.unflatten(-1, (CHILDREN, 3))
        return [coarse, dense.flatten(2, 3)]


class Refiner(nn.Module):
    """Moves each point of the merged parts, knowing the whole and where the scan lies. Labels stay put."""

    def __init__(self, part_count: int, width: int, wide: int) -> None:
        super().__init__()
        self.part_count = part_count
        self.encode = mlp(11 + part_count, width, width)
        self.whole = mlp(width, wide, wide, width, norm=True)
        self.move = Joined(width, width, width, width, 4)

    def forward(self, points: Tensor, labels: Tensor, repeat: Tensor, scan: Tensor) -> Tensor:
        nearby = ops.gather(scan, ops.knn_indices(points, scan, SCAN_NEIGHBOURS))
        towards = nearby.mean(2) - points
        nearest = (nearby[:, :, 0] - points).detach()
        cues = [points, 8 * towards.detach(), 8 * nearest, 8 * nearest.norm(dim=-1, keepdim=True), repeat[..., None]]
        one_hot = labels[..., None] == torch.arange(self.part_count, device=labels.device)
        features = self.encode(torch.cat([*cues, one_hot], -1))
        moves = self.move(features, self.whole(ops.max_pool(features))).float()
        return points + OFFSET_SCALE * moves[..., :3] + (4 * moves[..., 3:] - 2).sigmoid() * towards


class RedrawingRefiner(nn.Module):
    """The paper's refiner: encodes the merged parts, and draws a new cloud from that code alone."""

    def __init__(self, width: int, wide: int) -> None:
        super().__init__()
        self.encoder = PointNet((width, width, width), (width, width, width))
        self.coarse = cloud_head(OUTPUT_POINTS // CHILDREN, width, wide, wide)
        self.features = Joined(3, width, width, width, width)
        self.upsampler = Upsampler(width)

    def forward(self, points: Tensor) -> Tensor:
        code = self.encoder(2 * points)
        code = functional.layer_norm(code, code.shape[-1:])
        coarse = self.coarse(code)
        return self.upsampler(coarse, self.features(4 * coarse, code))


class PPCC(CompletionNetwork):
    """Part-aware completion of a whole object.

    Args:
        part_count: Set from the data.
        size: Set by the experiment's ``size``.
        refine: Whether a refiner smooths the merged parts.
        dims: Overrides of single dimensions, such as ``{width: 192}``.
        refiner: It may ``move`` each point, or ``redraw`` the whole cloud, as in the paper.
        predicts_existence: Guess which parts exist and how large they are. The paper gives every part alike.
    """

    SIZES: ClassVar[SizeTable] = {
        "input_points": (128, 1024, 2048),
        "part_points": (16, 96, 128),
        "encoder_width": (8, 32, 128),
        "width": (32, 192, 384),
        "heads": (2, 4, 6),
        "layers": (1, 3, 6),
        "global_width": (32, 384, 1024),
        "query_width": (8, 64, 1024),
        "point_width": (8, 32, 384),
        "decoder_width": (8, 64, 512),
        "refiner_width": (8, 32, 256),
    }
    MINIMUMS: ClassVar[Minimums] = {"input_points": (SCAN_NEIGHBOURS,), "width": (2,), "decoder_width": (2,)}
    MULTIPLE_OF: ClassVar[dict[str, str]] = {"width": "heads"}
    reads_parts = True

    def __init__(
        self,
        part_count: int = 4,
        size: Size = "paper",
        refine: bool = True,
        dims: dict[str, int] | None = None,
        refiner: Literal["move", "redraw"] = "move",
        predicts_existence: bool = True,
    ) -> None:
        super().__init__(size, dims)
        d = self.dims
        self.part_count = part_count
        self.encoder = PointNet((d.encoder_width, 2 * d.encoder_width), (4 * d.encoder_width, d.width))
        self.part_tokens = nn.Parameter(torch.zeros(part_count, d.width))
        if not self.part_tokens.is_meta:
            nn.init.trunc_normal_(self.part_tokens, std=0.2)
        self.blocks = nn.ModuleList(Block(d.width, d.heads, 4 * d.width) for _ in range(d.layers))
        self.decoder = PartDecoder(d, COARSE_POINTS // part_count)
        self.existence_head = mlp(d.width, d.width // 2, 2, norm=True)
        self.predicts_existence = predicts_existence
        self.refiner: Refiner | RedrawingRefiner | None = None
        if refine:
            widths = (d.refiner_width, d.global_width)
            self.refiner = Refiner(part_count, *widths) if refiner == "move" else RedrawingRefiner(*widths)

    def _members(self, seen: Observation) -> Tensor:
        assert seen.labels is not None
        return seen.labels[:, None] == torch.arange(self.part_count, device=seen.labels.device)[:, None]

    def encode(self, seen: Observation) -> Tensor:
        """(B, P, C) part-aware features. An unseen part enters the transformer as zeros."""
        members = self._members(seen)
        present = members.float().mean(-1, keepdim=True) >= MIN_ENCODED_SHARE
        features = self.encoder(2 * ops.gather(seen.points, pick(members, self.dims.part_points)))
        features = functional.layer_norm(features, features.shape[-1:]) * present
        for block in self.blocks:
            features = block(features + self.part_tokens)
        return features

    def decode(self, features: Tensor, seen: Observation) -> Prediction:
        """Grow the parts that exist, and refine those that the scan shows."""
        shares = seen.shares
        visible = self._members(seen).float().mean(-1) >= MIN_VISIBLE_SHARE
        existence, share = self.existence_head(features).float().unbind(-1)
        clouds = self.decoder(features)
        if not self.predicts_existence:
            shares = torch.ones_like(share) if shares is None else (shares > 0).float()
        elif shares is None:
            exists = (existence > 0) | (existence == existence.amax(-1, keepdim=True))
            shares = share.masked_fill(~exists, -torch.inf).softmax(-1).detach()
        # Each part gets output points in proportion to its surface, and a part that does not exist gets none.
        size = clouds[-1].shape[2]
        rows = pick(shares.repeat_interleave(size, 1), OUTPUT_POINTS)
        points = ops.gather(clouds[-1].flatten(1, 2), rows)
        labels = rows // size
        if isinstance(self.refiner, RedrawingRefiner):
            merged, points = points, self.refiner(points)
            labels = labels.gather(1, ops.knn_indices(points, merged, 1)[..., 0])
        elif self.refiner is not None:
            repeat = torch.arange(OUTPUT_POINTS, device=rows.device) - torch.searchsorted(rows, rows)
            refined = self.refiner(points, labels, repeat.clamp(max=4).float(), seen.points)
            points = torch.where(visible.gather(1, labels)[..., None], refined, points)
        return Prediction(points, labels=labels, parts=PartPrediction(clouds, features, existence, share, visible))

    def forward(self, seen: Observation) -> Prediction:
        return self.decode(self.encode(seen), seen)

    def swap_part(self, seen: Observation, part: int) -> Prediction:
        assert seen.labels is not None
        features = self.encode(seen)
        features[0, part] = features[1, part]
        # Hidden from the refiner, which would pull the new part back onto the old one.
        return self.decode(features, replace(seen, labels=seen.labels.masked_fill(seen.labels == part, -1)))


class PartDiscriminators(nn.Module):
    """One small MLP per part that tells synthetic features (positive logit) from real ones."""

    def __init__(self, part_count: int, width: int, hidden: int = 64) -> None:
        super().__init__()
        shapes = [(width, hidden), (hidden, hidden), (hidden, 1)]
        self.weights = nn.ParameterList(torch.randn(part_count, *shape) / shape[0] ** 0.5 for shape in shapes)
        self.biases = nn.ParameterList(torch.zeros(part_count, 1, shape[1]) for shape in shapes)

    def forward(self, features: Tensor, frozen: bool = False) -> Tensor:
        """(B, P, C) to (B, P) logits. With ``frozen``, gradients reach the features and not the weights."""
        hidden = functional.layer_norm(features, features.shape[-1:]).transpose(0, 1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if frozen:
                weight = weight.detach()
                bias = bias.detach()
            hidden = torch.baddbmm(bias, hidden.relu() if layer else hidden, weight)
        return hidden[..., 0].T.float()
