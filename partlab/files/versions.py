"""The rule for the format number that each of partlab's stored files carries."""

from pathlib import Path

from partlab.errors import PartlabError


def check_format(path: Path, found: int, known: int) -> None:
    if found > known:
        raise PartlabError(f"{path}: format {found} is newer than this partlab reads ({known}); upgrade partlab")
