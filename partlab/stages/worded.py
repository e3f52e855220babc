"""What the stages that read prompts share."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab import ops
from partlab.data import PartData
from partlab.errors import PartlabError
from partlab.nets import TextEncoder
from partlab.shapes.attributes import measure
from partlab.stages.base import Stage

TOKEN_STRIDE = 32


class WordedStage(Stage):
    """Tokenises prompts outside the step.

    Args:
        text_encoder: A BERT on the Hugging Face hub or in a folder, in place of the size's own.
    """

    DATA: ClassVar[type[PartData]] = PartData

    def __init__(self, text_encoder: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.text_encoder = text_encoder

    def fresh_text_encoder(self) -> TextEncoder:
        return TextEncoder.pretrained(self.size, self.text_encoder)

    def check_text_width(self) -> None:
        assert self.pipeline.text is not None and self.pipeline.network is not None
        given = self.pipeline.text.dims.width
        wanted = self.pipeline.network.dims.text_width
        if given != wanted:
            raise PartlabError(
                f"the text encoder is {given} wide but the network expects {wanted}; use the same size in both "
                f"stages, or pass --model.network.dims '{{text_width: {given}}}'"
            )

    def on_fit_start(self) -> None:
        thresholds = self.data.thresholds
        normals = [part.normal for part in self.data.category.parts]
        self.limits = nn.Buffer(torch.stack([thresholds.low, thresholds.high], -1).to(self.device), persistent=False)
        self.normals = nn.Buffer(torch.tensor(normals, device=self.device), persistent=False)

    def disobedience(self, generated: Tensor, rest_extent: Tensor, parts: Tensor, named: Tensor) -> Tensor:
        """How far the (B, A) named attributes fall short of their words, in widths of the band between the words."""
        values = measure(generated, rest_extent, self.normals[parts])
        low, high = self.limits[parts].unbind(-1)
        shortfall = (named * (torch.where(named > 0, high, low) - values) / (high - low)).relu()
        return ops.masked_mean(shortfall.log1p(), named != 0).mean()

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if not self.trainer.training:
            return batch
        (*shapes, wording), seed = batch
        tokens = None if self.pipeline.text is None else self.pipeline.text.tokenise(wording.text)
        if tokens is not None and tokens.ndim == 2 and self.step_kind != "plain":
            # Each length is recorded once, so there should be few.
            tokens = functional.pad(tokens, (0, -tokens.shape[1] % TOKEN_STRIDE))
        return (*shapes, wording._replace(text=tokens)), seed

    def about(self) -> dict[str, Any]:
        return {} if self.pipeline.text is None else {"phrases": self.data.known_phrases()}
