"""What the stages that read prompts share."""

import logging
from collections.abc import Mapping
from typing import Any, ClassVar

from torch.nn import functional

from partlab.data import PartData, ShapeData
from partlab.errors import PartlabError
from partlab.nets import Lexicon, Network, TextEncoder
from partlab.nets.text import pretrained_width
from partlab.stages.base import Stage

log = logging.getLogger(__name__)

TOKEN_STRIDE = 32


class TextStage(Stage):
    """Tokenises prompts outside the step.

    Args:
        text_encoder: A BERT on the Hugging Face hub or in a folder, in place of the size's own.
    """

    DATA: ClassVar[type[ShapeData]] = PartData

    def __init__(self, network: Network, text_encoder: str | None = None, **kwargs: Any) -> None:
        super().__init__(network, **kwargs)
        self.text_encoder = text_encoder

    @staticmethod
    def text_width_default(arguments: Mapping[str, Any]) -> dict[str, Any]:
        name = arguments.get("text_encoder")
        return {"dims": {"text_width": pretrained_width(name)}} if name else {}

    def initial_text(self, kind: type[TextEncoder]) -> Any:
        """The text encoder of the ``init_from`` model, if it is of this kind and no other is named."""
        text = self.initial and self.initial.pipeline.text
        return text if type(text) is kind and self.text_encoder is None else None

    def use_text_encoder(self, text: TextEncoder | Lexicon | None = None) -> None:
        """Put this one into the pipeline; by default that of the ``init_from`` model, or else a pre-trained one."""
        assert not isinstance(text, Lexicon)
        if text is None and (text := self.initial_text(TextEncoder)) is not None:
            log.info("Took the text encoder from %s", self.init_from)
        self.pipeline.text = text = text or TextEncoder.pretrained(self.size, self.text_encoder)
        if text.dims.width != self.network.dims.text_width:
            raise PartlabError(
                f"the text encoder is {text.dims.width} wide but dims.text_width is {self.network.dims.text_width}; "
                f"pass --model.network.dims '{{text_width: {text.dims.width}}}'"
            )

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if not self.trainer.training:
            return batch
        (*shapes, prompts), seed = batch
        tokens = None if self.pipeline.text is None else self.pipeline.text.tokenise(prompts.text)
        if tokens is not None and tokens.ndim == 2 and self.step_kind != "plain":
            # Each length is recorded once, so there should be few.
            tokens = functional.pad(tokens, (0, -tokens.shape[1] % TOKEN_STRIDE))
        return (*shapes, prompts._replace(text=tokens)), seed

    def about(self) -> dict[str, Any]:
        if self.pipeline.text is None:
            return {}
        return {"phrases": self.data.known_phrases(), "text_encoder": self.text_encoder}
