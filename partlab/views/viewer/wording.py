"""What the page says: of a result, what it really holds; and of a remedy, the page's own control for it."""

import re
from dataclasses import dataclass

import numpy as np

from partlab.files import Cloud
from partlab.files.columns import HOW_TO_NAME
from partlab.inference.model import Model
from partlab.inference.records import Completion

# A part with a smaller share of the new points has only been touched up.
MIN_ADDED_SHARE = 0.03
UNCLEAR_UP = "Cannot tell which way is up. It is drawn with y up; choose its axis under Up."
# The library's messages are written for the command line.
_PAGE_REMEDIES = {
    r"replace it \(--replace [^)]*\)": "choose it under Remove",
    r"name one with a prompt, or replace one": "name one in Prompt, or choose one under Remove",
    re.escape(HOW_TO_NAME): "name its columns in order under Columns, as in id,x,y,z, and press Enter",
    r"--columns\b": "Columns",
    r"; if it is( one)?, give --category( \w+)?$": "",
    r"check the up axis": "choose another axis under Up",
    r"`partlab info` lists the words that it knows": "Suggestions has words that it knows",
}


@dataclass(frozen=True)
class Account:
    title: str
    summary: str
    cautions: list[str]


def for_page(message: str) -> str:
    for pattern, remedy in _PAGE_REMEDIES.items():
        message = re.sub(pattern, remedy, message)
    return message


def reading_losses(cloud: Cloud) -> list[str]:
    losses = [f"{cloud.dropped:,} of its rows, which have no finite coordinates"] if cloud.dropped else []
    return [f"left out {loss}" for loss in (*losses, *cloud.unread)]


def account(model: Model, answer: Completion, removed: str | None) -> Account:
    """Describe a result by its points. Its prompt is its title only if every part that it asks for was added."""
    names = model.part_names
    labels = answer.labels[answer.generated]
    counts = np.bincount(labels[labels >= 0], minlength=len(names))
    added = [names[part] for part in np.flatnonzero(counts > MIN_ADDED_SHARE * len(labels))]
    book = model.planner.phrasebook(answer.category)
    asked = [book.category.part_names[part] for part in book.named(answer.prompt or "")] if book else []
    neglected = [name for name in asked if name not in added]
    lost = int((~answer.kept).sum())
    # A prompt can remove a part too.
    removed = removed or "old part"

    pieces = []
    unasked = added
    if answer.prompt and asked and not neglected:
        pieces.append(answer.prompt)
        unasked = [name for name in added if name not in asked]
    if unasked:
        pieces.append(f"new {', '.join(unasked)}")
    if lost and removed not in added:
        pieces.append(f"{removed} removed")

    summary = f"adds {len(labels):,} points"
    if added:
        summary += f" ({', '.join(added)})"
    if lost:
        summary += f" and leaves out the {lost:,} points of your {removed}"
    cautions = [
        f"The prompt asks for the {name}, but none was added. To swap that part, choose it under Remove."
        for name in neglected
    ]
    return Account("; ".join(pieces) or "new points", summary, cautions)
