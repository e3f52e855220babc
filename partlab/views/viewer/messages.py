"""The panel's key and messages, as HTML."""

from collections.abc import Mapping
from html import escape

import numpy as np

from partlab.views.colours import GREY, confidence_colours, part_colours
from partlab.views.viewer.wording import for_page

_BLOCK = "margin: 0 0.75em 0.5em; font-size: 0.8em; overflow-wrap: anywhere"
_BOX = f"{_BLOCK}; padding: 0.4em 0.6em; border-left: 4px solid"


def _paragraph(role: str, style: str, text: str) -> str:
    # A path that is not UTF-8 cannot be sent as it is.
    sendable = text.encode(errors="replace").decode()
    return f'<p role="{role}" style="{style}">{escape(for_page(sendable))}</p>'


def note(text: str) -> str:
    return _paragraph("status", _BLOCK, text)


def warning(text: str) -> str:
    return _paragraph("note", f"{_BOX} #f08c00; background: #fff3bf; color: #5c3c00", text)


def error(text: str) -> str:
    return _paragraph("alert", f"{_BOX} #e03131; background: #ffe3e3; color: #9c1010; font-weight: 600", text)


def _swatch(colour: np.ndarray, name: str) -> str:
    dot = f'<span style="color: rgb{tuple(colour.tolist())}">●</span>'
    return f'<span style="white-space: nowrap; margin-right: 0.4em">{dot} {escape(name)}</span>'


def key(parts: Mapping[str, int], completes: bool, by_confidence: bool) -> str:
    swatches = list(map(_swatch, part_colours(np.array(list(parts.values()), int)), parts, strict=True))
    if not completes:
        return f'<p style="{_BLOCK}">{" ".join([*swatches, _swatch(GREY, "floor or stray")])}</p>'
    swatches.insert(0, _swatch(GREY, "yours"))
    if by_confidence:
        levels = np.linspace(0, 1, 5)
        swatches += [
            "<br>Confidence:",
            *map(_swatch, confidence_colours(levels), map("{:g}".format, levels), strict=True),
        ]
    return f'<p style="{_BLOCK}">In a result, grey is yours and colour is new.<br>{" ".join(swatches)}</p>'
