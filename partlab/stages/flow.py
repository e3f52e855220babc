"""PartFlow's training: codes for true parts, the flow that draws them, and the hedged answer, in one step."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from partlab import ops
from partlab.data import FlowData
from partlab.data.descriptions import rest_extent
from partlab.data.flow import FlowBatch
from partlab.data.parts import PART_POINTS, PartCase
from partlab.nets import Lexicon, PartFlow, TextEncoder
from partlab.nets.layout import Layout
from partlab.nets.patches import BOX, CELLS, cell_points
from partlab.nets.text import PRETRAINED
from partlab.shapes.frames import Frame
from partlab.shapes.sampling import subsample
from partlab.stages.losses import half_chamfer
from partlab.stages.part_benchmark import score_parts
from partlab.stages.scan_benchmark import score_scans
from partlab.stages.worded import WordedStage

MIN_EXISTING_SHARE = 0.005
# A part counts for more the less of it is seen. For each shape, about this many parts are decoded, and measured.
SEEN_WEIGHT = 0.15
CONTRARY_WEIGHT = 0.3
DECODED_PARTS = 1.5
MEASURED_PARTS = 0.4
CODE_NOISE = 0.2
FLOW_DRAWS = 2
MAX_SPREADS = 5
FAR_MISS_WEIGHT = 3.0
NEAR = 0.025
WEIGHTS = {"rebuilt": 0.7, "code_flow": 0.035, "boxes": 0.03, "box_flow": 0.015, "census": 0.03, "labels": 0.02}


def _hedging_loss(cloud: Tensor, truth: Tensor) -> Tensor:
    """(R,) Chamfer, with a squared term against far misses and a reward for coming within ``NEAR``."""
    there, back = (
        (gaps + FAR_MISS_WEIGHT * gaps.square() - NEAR / (1 + (gaps / NEAR).square())).mean(1)
        for gaps in ops.two_way_distances(cloud, truth)
    )
    return (there + back) / 2


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


class FlowStage(WordedStage):
    """Trains PartFlow.

    Args:
        network: The network.
        obedience_weight: Weighs a hinge that pushes each named attribute past its word's threshold.
    """

    MONITOR = ("part_cd_l2", "min")
    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 3e-3, "paper": 5e-4}
    DATA = FlowData

    def __init__(self, network: PartFlow, obedience_weight: float = 0.02, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hold(network)
        self.obedience_weight = obedience_weight

    @property
    def network(self) -> PartFlow:
        assert isinstance(self.pipeline.network, PartFlow)
        return self.pipeline.network

    def assemble(self, data: Any, upstream: dict[str, Path]) -> None:
        super().assemble(data, upstream)
        pipeline = self.pipeline
        parts = range(data.part_count)
        pipeline.sample_points = PART_POINTS
        pipeline.segmenter = self.borrow_segmenter(upstream, data)
        # A sentence model tells like words from unlike ones, at any size.
        name = self.text_encoder or (None if self.size == "smoke" else PRETRAINED["small"])
        own = [[text for (_, p), texts in data.texts.items() if p == part for text in texts] for part in parts]
        encoder = TextEncoder.pretrained(self.size, name, whole=True)
        styles = [data.styles(part) for part in parts]
        pipeline.text = Lexicon.of(encoder, data.category, styles, own, self.network.dims.text_width)

    def _census_losses(self, layout: Layout, batch: FlowBatch, exists: Tensor) -> dict[str, Tensor]:
        labels = subsample(batch.labels, self.network.dims.input_points).gather(1, layout.anchors).flatten()
        parts = functional.cross_entropy(layout.anchor_labels.flatten(0, 1), labels, ignore_index=-1, reduction="none")
        existence = functional.binary_cross_entropy_with_logits(layout.existence, exists.float())
        share = -(batch.shares * layout.share.masked_fill(~exists, -1e4).log_softmax(-1) * exists).sum(-1).mean()
        missing = functional.binary_cross_entropy_with_logits(layout.missing, batch.missing, exists.float())
        return {"census": existence + share + missing, "labels": parts.mean()}

    def _flow_errors(self, layout: Layout, latents: Tensor, exists: Tensor) -> Tensor:
        """(B, P, L) squared errors of the velocity on straight paths from noise to the latents."""
        noise = torch.randn(len(latents), FLOW_DRAWS, *latents.shape[1:], device=latents.device)
        time = torch.rand(*noise.shape[:2], 1, 1, device=latents.device)
        ends = latents.detach()[:, None].where(exists[:, None, :, None], torch.randn_like(noise))
        return (self.network.velocity(noise.lerp(ends, time), time, layout.context) - (ends - noise)).square().mean(1)

    def _disobedience(self, batch: FlowBatch, at: tuple[Tensor, Tensor], decode: Callable[[Tensor], Tensor]) -> Tensor:
        """The hinge on the most telling of the decoded parts: unseen ones, above all if asked to be otherwise."""
        named = batch.named[at]
        telling = (
            named.any(1) * (batch.missing[at] + torch.rand_like(batch.missing[at]) / 2) * (1 + ~batch.truthful[at[0]])
        )
        rows = telling.topk(max(round(MEASURED_PARTS * len(batch.parts)), 1)).indices
        owners = at[0][rows]
        kinds = at[1][rows]
        others = batch.shares[owners] * (kinds[:, None] != torch.arange(batch.shares.shape[1], device=kinds.device))
        extent = rest_extent(batch.parts[owners].flatten(1, 2), others.repeat_interleave(batch.parts.shape[2], 1))
        return self.disobedience(decode(rows), extent, kinds, named[rows])

    def losses(self, batch: FlowBatch) -> dict[str, Tensor]:
        network = self.network
        count, part_count = batch.shares.shape
        seen, frame = self.pipeline.observe(batch.partial, batch.tokens)
        layout = network.reader(seen.points, seen.words)
        exists = batch.shares >= MIN_EXISTING_SHARE
        truth = frame.enter(batch.parts.flatten(1, 2)).view_as(batch.parts)
        axes = truth.mT.contiguous()
        boxes = torch.cat([axes.amin(-1), axes.amax(-1)], -1)
        weights = exists * (SEEN_WEIGHT + (1 - SEEN_WEIGHT) * batch.missing)
        chosen = (weights + exists * torch.rand_like(weights) / 2).flatten().topk(round(DECODED_PARTS * count)).indices
        at = owners, kinds = chosen // part_count, chosen % part_count

        codes = network.code_of(truth[at], boxes[at], kinds)
        codes = codes + CODE_NOISE * torch.randn_like(codes)
        within = torch.rand(CELLS, 2, device=truth.device)

        def decode(rows: Any, boxes: Tensor, codes: Tensor) -> Tensor:
            """Points in the data's units, as the scores are, for some of the chosen parts."""
            shapes = owners[rows]
            parts = kinds[rows]
            patches = network.decoder(
                layout.context[shapes, parts], boxes[shapes, parts], codes[rows], seen.points[shapes]
            )
            return Frame(frame.centre[shapes], frame.scale[shapes]).leave(cell_points(patches, within))

        hedged = decode(..., layout.boxes.detach(), torch.zeros_like(codes))
        rebuilt = decode(..., boxes, codes)
        misses = (boxes - layout.boxes) / layout.spreads
        all_codes = (
            codes.new_zeros(count * part_count, codes.shape[1]).index_copy(0, chosen, codes).view(count, part_count, -1)
        )
        errors = self._flow_errors(layout, torch.cat([misses.clamp(-MAX_SPREADS, MAX_SPREADS), all_codes], -1), exists)
        # Against a prompt that it contradicts, the true part is a loose guide, and no example of the distribution.
        truthful = weights * batch.truthful[:, None]
        guiding = (truthful + CONTRARY_WEIGHT * (weights - truthful))[at]
        terms = {
            "hedged": _weighted_mean(_hedging_loss(hedged, batch.parts[at]), guiding),
            "rebuilt": _weighted_mean(half_chamfer(rebuilt, batch.parts[at]), guiding),
            "code_flow": _weighted_mean(errors[..., BOX:].mean(-1)[at], truthful[at]),
            "boxes": _weighted_mean((misses.abs() + layout.spreads.log()).mean(-1), truthful),
            "box_flow": _weighted_mean(errors[..., :BOX].mean(-1), truthful),
            **self._census_losses(layout, batch, exists),
        }
        if self.obedience_weight:
            terms["obedience"] = self.obedience_weight * self._disobedience(
                batch, at, lambda rows: decode(rows, layout.boxes, codes.detach())
            )
        return {name: WEIGHTS.get(name, 1) * term for name, term in terms.items()}

    def score(self, batch: Any) -> tuple[Tensor, dict[str, Tensor]]:
        if isinstance(batch, PartCase):
            return batch.number, score_parts(self.pipeline, self.data, batch, self.exhibits, self.fitting)
        return score_scans(self.pipeline, batch, self.exhibits, self.fitting)
