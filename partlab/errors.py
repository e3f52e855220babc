"""What partlab raises and warns with."""


class PartlabError(ValueError):
    """Bad input. The message names the file or option, and the remedy."""


class UnclearUpError(PartlabError):
    """The up axis was not given, and cannot be told from the cloud."""


class InputWarning(UserWarning):
    """The input was processed, but the result should not be trusted without a look."""
