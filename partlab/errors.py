"""What partlab raises and warns with."""


class PartlabError(ValueError):
    """Bad input. The message names the file or option, and the remedy."""


class InputWarning(UserWarning):
    """The input was processed, but the result should not be trusted without a look."""
