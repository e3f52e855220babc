"""What partlab raises and warns with."""

from collections.abc import Iterable

MAX_NAMED = 3


class PartlabError(ValueError):
    """Bad input. The message names the file or option, and the remedy."""


class UnclearUpError(PartlabError):
    """The up axis was not given, and cannot be told from the cloud."""


class InputWarning(UserWarning):
    """The input was processed, but the result should not be trusted without a look."""


def name_some(things: Iterable[object]) -> str:
    """The first few, for a message."""
    names = [str(thing) for thing in things]
    more = len(names) - MAX_NAMED
    return ", ".join(names[:MAX_NAMED]) + (f" and {more} more" if more > 0 else "")
