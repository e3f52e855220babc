"""The model that ships with partlab, with its checksum, its credits and an example scan."""

from functools import cache
from hashlib import file_digest
from pathlib import Path

from partlab.errors import PartlabError

SHIPPED_NAME = "furniture"
SHIPPED_MODEL = Path(__file__).with_name(f"{SHIPPED_NAME}.safetensors")
CHECKSUM = SHIPPED_MODEL.with_suffix(".sha256")


def checksum_line(path: Path) -> str:
    """As ``sha256sum`` writes it."""
    with path.open("rb") as file:
        return f"{file_digest(file, 'sha256').hexdigest()}  {path.name}\n"


@cache
def shipped_model() -> Path:
    if not (SHIPPED_MODEL.is_file() and CHECKSUM.is_file()) or checksum_line(SHIPPED_MODEL) != CHECKSUM.read_text():
        raise PartlabError(f"{SHIPPED_MODEL} is missing or does not match its checksum; install partlab again")
    return SHIPPED_MODEL
