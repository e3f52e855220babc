"""PartFlow: each part is a box and a short code, drawn by flow matching and decoded to smooth patches."""

from types import SimpleNamespace
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab import ops
from partlab.errors import PartlabError
from partlab.nets.base import CompletionNetwork, Minimums, Observation, Prediction, Size, SizeTable
from partlab.nets.layers import mlp
from partlab.nets.partflow.completeness import CompletenessClassifier
from partlab.nets.partflow.layout import Layout, LayoutReader
from partlab.nets.partflow.lexicon import ASKED
from partlab.nets.partflow.patches import (
    BOX,
    CELLS,
    FOURIER_WIDTH,
    INPUT_NEIGHBOURS,
    TERMS,
    PatchDecoder,
    cell_areas,
    cell_points,
    fourier_features,
    middle_and_half,
    points_in,
)
from partlab.nets.partflow.sharpener import Sharpener
from partlab.shapes.sampling import pick, subsample

MAX_FLOW_STEPS = 1000
# The share of a part that must be missing for it to be added to, and for it to be grown whole.
INCOMPLETE = 0.12
ABSENT = 0.9
# Nearer to the input than this, a partly seen part needs hardly any new points.
COVERED = 0.05
# An input that is this likely to be whole is left alone. Whole objects of unfamiliar designs are often in doubt.
LIKELY_WHOLE = 0.2
# A cell of a patch is left empty if it lies so many times farther from the surface than the part's nearer cells.
STRAY_RATIO = 2.0
NEARER_SHARE = 0.4
SHARPENING_ROUNDS = 5
# Patches stop short of one another. They are drawn so much larger, and sharpening takes back what overshoots.
OVERSHOOT = 1.2


class _Velocity(nn.Module):
    def __init__(self, part_count: int, dims: SimpleNamespace) -> None:
        super().__init__()
        size = BOX + dims.code
        wide = dims.flow_width
        self.enter = nn.Linear(size + 4, wide)
        self.context = nn.Linear(dims.width, wide)
        self.boxes = nn.Linear(part_count * BOX, wide)
        self.mix = mlp(wide, wide, wide, norm=True)
        self.leave = nn.Sequential(nn.LayerNorm(wide), mlp(wide, wide, size, norm=True))

    def forward(self, latents: Tensor, time: Tensor, context: Tensor) -> Tensor:
        """For D draws of (B, D, P, L) latents at (B, D, 1, 1) times, under (B, P, C) contexts."""
        clock = torch.cat([2 * time - 1, (3 * time).cos(), (6 * time).sin(), (6 * time).cos()], -1)
        hidden = self.enter(torch.cat([latents, clock.expand(*latents.shape[:3], -1)], -1))
        # Parts must fit together, so each sees the others' boxes.
        hidden = hidden + self.context(context)[:, None] + self.boxes(latents[..., :BOX].flatten(2))[:, :, None]
        # What is best for a unit Gaussian, so that the layers learn only the difference.
        gaussian = latents * (2 * time - 1) / (time.square() + (1 - time).square())
        return gaussian + self.leave(hidden + self.mix(hidden)).float()


class PartFlow(CompletionNetwork):
    """Generative completion of any partial cloud, under an optional prompt.

    A part's latent is its box's departure from the likeliest one, in spreads, followed by its code. The code
    of zeros, which no part has, is trained to hedge: to give the points with the least expected Chamfer distance.

    Args:
        part_count: Set from the data.
        size: Set by the experiment's ``size``.
        dims: Overrides of single dimensions, such as ``{width: 192}``.
        flow_steps: Euler steps from noise to a box and code.
        temperature: Scales the noise that a sample starts from.
        code_guidance: How far a sample's code is pushed away from what the bare part name would give.
        box_guidance: The same for its box.
        settling_rounds: How often a sample's code is taken back halfway and on again, which moves it to one form.
        classifies_completeness: Whether it learns to tell a whole input, and adds to one only what a prompt asks for.
        sharpens: Whether it learns a field that moves drawn points onto the part's bars and out of its gaps.
    """

    SIZES: ClassVar[SizeTable] = {
        "input_points": (128, 1024, 1024),
        "anchors": (16, 32, 128),
        "neighbours": (8, 32, 16),
        "text_width": (192, 192, 1024),
        "width": (32, 128, 384),
        "heads": (2, 4, 6),
        "layers": (1, 3, 8),
        "patches": (8, 32, 64),
        "patch_width": (16, 64, 256),
        "code": (4, 16, 32),
        "code_points": (32, 128, 512),
        "code_width": (16, 64, 256),
        "decoder_width": (32, 256, 1024),
        "flow_width": (32, 192, 768),
    }
    MINIMUMS: ClassVar[Minimums] = {"input_points": ("neighbours", INPUT_NEIGHBOURS), "text_width": (2,)}
    MULTIPLE_OF: ClassVar[dict[str, str]] = {"width": "heads"}
    SAMPLER_ARGUMENTS = ("flow_steps", "temperature", "code_guidance", "box_guidance", "settling_rounds")
    reads_text = varies = chooses_parts = hedges = True

    def __init__(
        self,
        part_count: int = 4,
        size: Size = "paper",
        dims: dict[str, int] | None = None,
        flow_steps: int = 8,
        temperature: float = 1.1,
        code_guidance: float = 1.0,
        box_guidance: float = 0.5,
        settling_rounds: int = 2,
        classifies_completeness: bool = False,
        sharpens: bool = False,
    ) -> None:
        super().__init__(size, dims)
        if self.dims.patches % 2:
            raise PartlabError(f"dims.patches must be even, since half mirror the others; not {self.dims.patches}")
        if not (1 <= flow_steps <= MAX_FLOW_STEPS and 0 <= settling_rounds <= MAX_FLOW_STEPS):
            raise PartlabError(f"flow_steps must be 1 to {MAX_FLOW_STEPS}, and settling_rounds 0 to as many")
        self.flow_steps = flow_steps
        self.temperature = temperature
        self.code_guidance = code_guidance
        self.box_guidance = box_guidance
        self.settling_rounds = settling_rounds
        d = self.dims
        self.part_count = part_count
        self.reader = LayoutReader(part_count, d)
        self.decoder = PatchDecoder(d)
        self.velocity = _Velocity(part_count, d)
        self.point_code = mlp(FOURIER_WIDTH, d.code_width, d.code_width)
        self.part_code = mlp(2 * d.code_width + part_count, d.decoder_width, d.code, norm=True)
        self.completeness = CompletenessClassifier() if classifies_completeness else None
        self.sharpener = Sharpener(d) if sharpens else None

    def code_of(self, parts: Tensor, boxes: Tensor, kinds: Tensor) -> Tensor:
        """The (R, code) codes of true (R, n, 3) parts, given their boxes and (R,) part numbers."""
        middle, half = middle_and_half(boxes)
        unit = (subsample(parts, self.dims.code_points) - middle) / half
        features = self.point_code(fourier_features(torch.cat([unit[..., :1].abs() - 0.5, unit[..., 1:] / 2], -1)))
        one_hot = kinds[:, None] == torch.arange(self.part_count, device=kinds.device)
        codes = self.part_code(torch.cat([ops.max_pool(features), 3 * features.mean(1), one_hot], -1))
        return functional.layer_norm(codes.float(), [self.dims.code])

    def _draw(self, seen: Observation, words: Tensor, layout: Layout, sampled: Tensor) -> tuple[Tensor, Tensor]:
        """Follow the flow to (B, P, BOX) boxes and (B, P, code) codes.

        A row that is not ``sampled`` gets the typical answer: the likeliest boxes, and the codes from zero noise.
        """
        bare = layout
        sampled = sampled[:, None, None]
        if sampled.any():
            bare = self.reader(seen.points, words * (torch.arange(words.shape[-1], device=words.device) == ASKED))
        noise = self.temperature * seen.noise(1, self.part_count, BOX + self.dims.code) * sampled[..., None]
        guidance = self.code_guidance * sampled[..., None] * (torch.arange(noise.shape[-1], device=words.device) >= BOX)

        def follow(latents: Tensor, first_step: int) -> Tensor:
            for step in range(first_step, self.flow_steps):
                time = latents.new_full((len(latents), 1, 1, 1), step / self.flow_steps)
                velocity = self.velocity(latents, time, layout.context)
                if bare is not layout:
                    velocity = velocity + guidance * (velocity - self.velocity(latents, time, bare.context))
                latents = latents + velocity / self.flow_steps
            return latents

        settled = latents = follow(noise, 0)
        # A code may land between two forms. Going back halfway and on again, without noise, takes it to one of them.
        # A sharpener would turn such a blend into fragments, so with one the typical answer is settled too.
        settles = sampled | (self.sharpener is not None)
        for _ in range(self.settling_rounds if settles.any() else 0):
            settled = follow(settled / 2, self.flow_steps // 2)
        departures = self.box_guidance * (layout.boxes - bare.boxes) + layout.spreads * latents[:, 0, :, :BOX]
        return layout.boxes + sampled * departures, settled[:, 0, :, BOX:].where(settles, latents[:, 0, :, BOX:])

    def whole_probability(self, points: Tensor) -> Tensor | None:
        return None if self.completeness is None else self.completeness(points).sigmoid()

    def _lacking(self, points: Tensor, layout: Layout, asked: Tensor) -> Tensor:
        """(B, P) the parts to add to: among those asked for, or if none is, among all that the object should have."""
        missing = layout.missing.sigmoid()
        guessed = (asked == 0) & (layout.existence > 0) & ~(asked > 0).any(1, keepdim=True)
        if guessed.any() and (whole := self.whole_probability(points)) is not None:
            guessed &= whole[:, None] < LIKELY_WHOLE
        lacking = ((asked > 0) | guessed) & (missing > INCOMPLETE)
        # If all that is asked for seems to be there, the least complete part of it is meant.
        most = (missing * (asked > 0)).argmax(1, keepdim=True) == torch.arange(self.part_count, device=asked.device)
        return lacking | (most & (asked > 0))

    def forward(self, seen: Observation) -> Prediction:
        assert seen.words is not None and seen.samples is not None
        layout = self.reader(seen.points, seen.words)
        boxes = layout.boxes
        codes = layout.boxes.new_zeros(*layout.boxes.shape[:2], self.dims.code)
        if not seen.hedge:
            boxes, codes = self._draw(seen, seen.words, layout, seen.samples > 0)
        lacking = self._lacking(seen.points, layout, seen.words[..., ASKED])
        absent = layout.missing.sigmoid() > ABSENT
        rows, parts = lacking.nonzero().T
        patches = boxes.new_zeros(*lacking.shape, self.dims.patches, TERMS, 3)
        weights = boxes.new_zeros(*lacking.shape, self.dims.patches * CELLS)
        sharpener = None if seen.hedge else self.sharpener
        described = (layout.context[rows, parts], boxes[rows, parts], codes[rows, parts])
        if len(rows):
            inputs = seen.points[rows]
            shares = layout.share.softmax(-1).clamp(min=0.02)[rows, parts, None]
            patches[rows, parts] = grown = self.decoder(*described, inputs)
            middles = cell_points(grown, grown.new_full((1,), 0.5))
            if sharpener is not None:
                distances = sharpener(*described, middles)[1].exp()
                kept = distances <= STRAY_RATIO * distances.quantile(NEARER_SHARE, 1, keepdim=True)
                # Many bars come from one large patch, which needs more points than a post's.
                sizes = kept * (cell_areas(grown) + 1e-9)
                shares = shares * sizes / sizes.mean(1, keepdim=True)
            gaps = ops.nearest_distances(middles, inputs)
            weights[rows, parts] = shares * torch.where(
                absent[rows, parts, None], 1, (gaps / COVERED).clamp(0.1, 1) ** 6
            )
        cells = pick(weights.flatten(1), seen.count)
        if sharpener is not None:
            patches[..., 1:3, :] *= OVERSHOOT
        points = points_in(patches.flatten(1, 2), cells)
        labels = cells // weights.shape[2]
        if sharpener is not None:
            for row, part, *own in zip(rows, parts, *(values[:, None] for values in described), strict=True):
                drawn = labels[row] == part
                for _ in range(SHARPENING_ROUNDS):
                    points[row, drawn] += sharpener(*own, points[row, drawn][None])[0][0]
        return Prediction(points, labels=labels, lacking=lacking, absent=absent)
