"""PartFlow's training: codes for true parts, the flow that draws them, and the hedged answer, in one step."""

import logging
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from partlab import ops
from partlab.data import FlowData
from partlab.data.descriptions import rest_extent
from partlab.data.flow import FlowBatch
from partlab.data.parts import PART_POINTS
from partlab.errors import PartlabError
from partlab.losses import Chamfer, CloudLoss, RobustChamfer
from partlab.losses.parts import MIN_EXISTING_SHARE, ObedienceHinge, existence_loss
from partlab.nets import Lexicon, PartFlow
from partlab.nets.partflow.layout import Layout
from partlab.nets.partflow.lexicon import SlotReader
from partlab.nets.partflow.patches import BOX, CELLS, cell_points
from partlab.nets.partflow.sharpener import OFFSET_SCALE
from partlab.protocols import Protocol
from partlab.protocols.benchmarks import PartRemoval, ScanCompletion
from partlab.shapes.frames import Frame
from partlab.shapes.sampling import subsample
from partlab.stages.completion import CompletionStage
from partlab.stages.text import TextStage

log = logging.getLogger(__name__)

# For each shape of a batch, about this many parts are decoded, and this many measured for obedience.
DECODED_PARTS = 1.5
MEASURED_PARTS = 0.4
FLOW_DRAWS = 2
MAX_BOX_SPREADS = 5
SHARPENED_JITTER = 0.006
# Below this, distances to a part's points tell only how it was sampled.
MIN_DISTANCE = 0.004


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


class FlowStage(TextStage, CompletionStage):
    """Trains PartFlow.

    Args:
        network: The network.
        loss: The loss on a part decoded from its true box and code; by default CD-L1 half.
        hedged_loss: The loss on the hedged answer; by default the robust Chamfer loss.
        reconstruction_weight: Weighs ``loss``.
        hedged_weight: Weighs ``hedged_loss``.
        code_flow_weight: Weighs flow matching on the codes.
        box_flow_weight: Weighs flow matching on the boxes.
        box_weight: Weighs the Laplace likelihood of the true boxes.
        existence_weight: Weighs the guesses of which parts exist, their shares, and how much of each is missing.
        label_weight: Weighs the labels of the input's anchors.
        obedience_weight: Weighs a hinge that pushes each named attribute past its word's threshold.
        completeness_weight: Weighs telling whole clouds from partial ones, for a network that does.
        sharpening_weight: Weighs the sharpener's offsets and distances, for a network that has one.
        seen_weight: What a part counts for when the input shows all of it; an unseen one counts for 1.
        contrary_weight: Weighs the true part against a prompt that it contradicts, where it is only a loose guide.
        code_noise: The noise on a true part's code.
    """

    MONITOR = ("part_cd_l2", "min")
    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 3e-3, "paper": 5e-4}
    DATA = FlowData

    def __init__(
        self,
        network: PartFlow,
        loss: CloudLoss | None = None,
        hedged_loss: CloudLoss | None = None,
        reconstruction_weight: float = 0.7,
        hedged_weight: float = 1.0,
        code_flow_weight: float = 0.035,
        box_flow_weight: float = 0.015,
        box_weight: float = 0.03,
        existence_weight: float = 0.03,
        label_weight: float = 0.02,
        obedience_weight: float = 0.02,
        completeness_weight: float = 0.03,
        sharpening_weight: float = 0.5,
        seen_weight: float = 0.15,
        contrary_weight: float = 0.3,
        code_noise: float = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        self.loss = loss or Chamfer()
        self.hedged_loss = hedged_loss or RobustChamfer()
        self.weights = {
            "reconstruction": reconstruction_weight,
            "hedged": hedged_weight,
            "code_flow": code_flow_weight,
            "box_flow": box_flow_weight,
            "boxes": box_weight,
            "existence": existence_weight,
            "labels": label_weight,
            "obedience": obedience_weight,
            "completeness": completeness_weight,
            "sharpening": sharpening_weight,
        }
        self.seen_weight = seen_weight
        self.contrary_weight = contrary_weight
        self.code_noise = code_noise

    def protocol(self, data: FlowData, split: str, fitting: bool = False) -> Protocol:
        """Validation during training always scores removed parts."""
        if data.scan_data is not None and not fitting:
            return ScanCompletion.of(data.scan_data, split)
        return PartRemoval.of(data, split)

    def prepare(self, data: FlowData) -> None:
        if self.text_encoder:
            raise PartlabError("PartFlow has no text encoder; leave out --model.text_encoder")
        self.pipeline.sample_points = PART_POINTS
        self.carry_segmenter_if_named(data)
        self.pipeline.text = self._lexicon(data)

    def _lexicon(self, data: FlowData) -> Lexicon:
        parts = range(data.part_count)
        own = [[text for (_, p), texts in data.texts.items() if p == part for text in texts] for part in parts]
        lexicon = Lexicon.of(data.category, [data.styles(part) for part in parts], own, self.network.dims.text_width)
        earlier = self.initial and self.initial.pipeline.text
        if isinstance(earlier, SlotReader) and (earlier.category, earlier.width) == (lexicon.category, lexicon.width):
            log.info("Took the known words from %s", self.init_from)
            return earlier.extended(lexicon)
        return lexicon

    def on_fit_start(self) -> None:
        self.obedience_hinge = ObedienceHinge(self.data.category, self.data.thresholds).to(self.device)

    def _layout_terms(self, layout: Layout, batch: FlowBatch, exists: Tensor) -> dict[str, Tensor]:
        labels = subsample(batch.labels, self.network.dims.input_points).gather(1, layout.anchors).flatten()
        parts = functional.cross_entropy(layout.anchor_labels.flatten(0, 1), labels, ignore_index=-1, reduction="none")
        missing = functional.binary_cross_entropy_with_logits(layout.missing, batch.missing, exists.float())
        existence = existence_loss(layout.existence, layout.share, batch.shares)
        return {"existence": existence + missing, "labels": parts.mean()}

    def _flow_errors(self, layout: Layout, latents: Tensor, exists: Tensor) -> Tensor:
        """(B, P, L) squared errors of the velocity on straight paths from noise to the latents."""
        noise = torch.randn(len(latents), FLOW_DRAWS, *latents.shape[1:], device=latents.device)
        time = torch.rand(*noise.shape[:2], 1, 1, device=latents.device)
        ends = latents.detach()[:, None].where(exists[:, None, :, None], torch.randn_like(noise))
        velocity = self.network.velocity(noise.lerp(ends, time), time, layout.context)
        return (velocity - (ends - noise)).square().mean(1)

    def _obedience(self, batch: FlowBatch, owners: Tensor, kinds: Tensor, decode: Callable[[Tensor], Tensor]) -> Tensor:
        """The hinge on the decoded parts where it matters most: unseen ones, above all if asked to be otherwise."""
        named = batch.named[owners, kinds]
        missing = batch.missing[owners, kinds]
        priority = named.any(1) * (missing + torch.rand_like(missing) / 2) * (1 + ~batch.truthful[owners])
        rows = priority.topk(max(round(MEASURED_PARTS * len(batch.parts)), 1)).indices
        shapes = owners[rows]
        others = batch.shares[shapes] * (kinds[rows, None] != torch.arange(batch.shares.shape[1], device=kinds.device))
        extent = rest_extent(batch.parts[shapes].flatten(1, 2), others.repeat_interleave(batch.parts.shape[2], 1))
        return self.obedience_hinge(decode(rows), extent, kinds[rows], named[rows])

    def _sharpening_errors(self, described: tuple[Tensor, ...], points: Tensor, truth: Tensor) -> Tensor:
        """(R,) for (R, N, 3) decoded points, given their parts' contexts, boxes and codes."""
        assert self.network.sharpener is not None
        points = points.detach() + SHARPENED_JITTER * torch.randn_like(points)
        wanted = ops.gather(truth, ops.knn_indices(points, truth, 1)[..., 0]) - points
        offsets, log_distances = self.network.sharpener(*described, points)
        misses = ((offsets - wanted).square().sum(-1) + MIN_DISTANCE**2).sqrt()
        misjudged = (log_distances - (wanted.norm(dim=-1) + MIN_DISTANCE).log()).square()
        return (misses + OFFSET_SCALE * misjudged).mean(1)

    def losses(self, batch: FlowBatch) -> dict[str, Tensor]:
        network = self.network
        count, part_count = batch.shares.shape
        seen, frame = self.pipeline.observe(batch.partial, batch.tokens)
        layout = network.reader(seen.points, seen.words)
        exists = batch.shares >= MIN_EXISTING_SHARE
        truth = frame.enter(batch.parts.flatten(1, 2)).view_as(batch.parts)
        axes = truth.mT.contiguous()
        boxes = torch.cat([axes.amin(-1), axes.amax(-1)], -1)
        weights = exists * (self.seen_weight + (1 - self.seen_weight) * batch.missing)

        chosen = (weights + exists * torch.rand_like(weights) / 2).flatten().topk(round(DECODED_PARTS * count)).indices
        owners = chosen // part_count
        kinds = chosen % part_count
        codes = network.code_of(truth[owners, kinds], boxes[owners, kinds], kinds)
        codes = codes + self.code_noise * torch.randn_like(codes)
        within_cells = torch.rand(CELLS, 2, device=truth.device)

        def decode(rows: Any, boxes: Tensor, codes: Tensor) -> Tensor:
            """Points in the data's units, as the scores are, for some of the chosen parts."""
            shapes = owners[rows]
            parts = kinds[rows]
            context = layout.context[shapes, parts]
            patches = network.decoder(context, boxes[shapes, parts], codes[rows], seen.points[shapes])
            return Frame(frame.centre[shapes], frame.scale[shapes]).leave(cell_points(patches, within_cells))

        hedged = decode(..., layout.boxes.detach(), torch.zeros_like(codes))
        reconstructed = decode(..., boxes, codes)

        box_errors = (boxes - layout.boxes) / layout.spreads
        all_codes = codes.new_zeros(count * part_count, codes.shape[1]).index_copy(0, chosen, codes)
        latents = [box_errors.clamp(-MAX_BOX_SPREADS, MAX_BOX_SPREADS), all_codes.view(count, part_count, -1)]
        flow_errors = self._flow_errors(layout, torch.cat(latents, -1), exists)

        # A part that contradicts its prompt is no example of the distribution under that prompt.
        truthful = weights * batch.truthful[:, None]
        guiding = (truthful + self.contrary_weight * (weights - truthful))[owners, kinds]
        true_parts = batch.parts[owners, kinds]
        terms = {
            "hedged": _weighted_mean(self.hedged_loss.weighted(hedged, true_parts), guiding),
            "reconstruction": _weighted_mean(self.loss.weighted(reconstructed, true_parts), guiding),
            "code_flow": _weighted_mean(flow_errors[owners, kinds, BOX:].mean(-1), truthful[owners, kinds]),
            "boxes": _weighted_mean((box_errors.abs() + layout.spreads.log()).mean(-1), truthful),
            "box_flow": _weighted_mean(flow_errors[..., :BOX].mean(-1), truthful),
            **self._layout_terms(layout, batch, exists),
        }
        if network.sharpener is not None:
            # The second half of the points mirrors the first.
            drawn = Frame(frame.centre[owners], frame.scale[owners]).enter(reconstructed.chunk(2, 1)[0])
            described = (layout.context[owners, kinds], boxes[owners, kinds], codes)
            terms["sharpening"] = _weighted_mean(
                self._sharpening_errors(described, drawn, truth[owners, kinds]), guiding
            )
        if network.completeness is not None:
            logits = network.completeness(self.pipeline.observe(batch.classified)[0].points)
            terms["completeness"] = functional.binary_cross_entropy_with_logits(logits, batch.whole.float())
        if self.weights["obedience"]:
            terms["obedience"] = self._obedience(
                batch, owners, kinds, lambda rows: decode(rows, layout.boxes, codes.detach())
            )
        return {name: self.weights[name] * term for name, term in terms.items()}
