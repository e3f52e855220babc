"""Whether asking for a word gives a part that the word describes."""

from collections.abc import Callable
from random import Random

import torch
from torch import Tensor

from partlab.shapes.attributes import ATTRIBUTES, Thresholds, measure
from partlab.shapes.categories import Category
from partlab.shapes.prompts import phrase, side_word

Completer = Callable[[Tensor, list[str]], Tensor]


def obedience(
    complete: Completer,
    category: Category,
    thresholds: Thresholds,
    parts: Tensor,
    rest_extent: Tensor,
    seeds: list[int],
    reword: Callable[[str], str] = str,
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """For each part and varying attribute, (B,): 1 if both of its words were obeyed, NaN for other parts.

    Args:
        complete: Gives the (R, N, 3) generated parts for (R,) rows of the batch and their prompts.
        parts: (B,) the part that each case lacks.
        seeds: One per case, for the control.
        reword: Replaces each word by the one to ask with.

    Returns:
        The scores, and those of a control that shuffles each case's prompts among its requests.
    """
    pairs = thresholds.varies.nonzero().tolist()
    names = [f"{category.parts[part].name}_{ATTRIBUTES[attribute].name}" for part, attribute in pairs]
    obeyed, control = torch.full((2, len(pairs), len(parts)), torch.nan)
    for part, described in enumerate(category.parts):
        rows = (parts == part).nonzero()[:, 0]
        columns = [column for column, pair in enumerate(pairs) if pair[0] == part]
        if not len(rows) or not columns:
            continue
        attributes = [pairs[column][1] for column in columns]
        prompts = [phrase(described, reword(side_word(a, side))) for a in attributes for side in (-1, 1)]
        asked = rows.repeat_interleave(len(prompts))
        values = measure(
            complete(asked, prompts * len(rows)), rest_extent[asked], torch.full_like(asked, described.normal)
        )
        above = (values.cpu() - thresholds.median[part]).unflatten(0, (len(rows), -1))[..., attributes]
        shuffles = [Random(seeds[row]).sample(range(len(prompts)), len(prompts)) for row in rows.tolist()]
        for table, answers in ((obeyed, above), (control, above.take_along_dim(torch.tensor(shuffles)[..., None], 1))):
            low, high = (answers[:, side::2].diagonal(dim1=1, dim2=2) for side in (0, 1))
            table[torch.tensor(columns)[:, None], rows.cpu()] = ((low < 0) & (high > 0)).float().T
    return dict(zip(names, obeyed, strict=True)), dict(zip(names, control, strict=True))
