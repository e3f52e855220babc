"""What the two stages that read prompts share."""

from typing import Any

from partlab.data import PartData
from partlab.errors import PartlabError
from partlab.nets import TextEncoder
from partlab.stages.base import Stage


class WordedStage(Stage):
    """Tokenises prompts outside the step.

    Args:
        text_encoder: A BERT on the Hugging Face hub or in a folder, in place of the size's own.
    """

    DATA = PartData

    def __init__(self, text_encoder: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.text_encoder = text_encoder

    def fresh_text_encoder(self) -> TextEncoder:
        return TextEncoder.pretrained(self.size, self.text_encoder)

    def check_text_width(self) -> None:
        assert self.pipeline.text is not None and self.pipeline.network is not None
        given, wanted = self.pipeline.text.dims.width, self.pipeline.network.dims.text_width
        if given != wanted:
            raise PartlabError(
                f"the text encoder is {given} wide but the network expects {wanted}; use the same size in both "
                f"stages, or pass --model.network.dims '{{text_width: {given}}}'"
            )

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if not self.trainer.training:
            return batch
        (*shapes, wording), seed = batch
        tokens = None if self.pipeline.text is None else self.pipeline.text.tokenise(wording.text)
        return (*shapes, wording._replace(text=tokens)), seed

    def about(self) -> dict[str, Any]:
        return {} if self.pipeline.text is None else {"phrases": self.data.known_phrases()}
