"""partlab replaces only what it wrote itself.

Each folder that it writes to gets a hidden ledger of the names written there and the digests of their contents. A file
that the ledger does not list, or that has changed since, is the user's.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from partlab.errors import PartlabError, name_some
from partlab.files.atomic import naming_full_disk

LEDGER = ".partlab-written"
LEDGER_FORMAT = 1
Notes = dict[str, str]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Ledger:
    """What partlab has written in one folder.

    Attributes:
        notes: For each name, what :func:`recording` was last told of it. The file may since have changed or gone.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.notes: dict[str, Notes] = {}
        self._digests: dict[str, str] = {}
        for line in (folder / LEDGER).read_bytes().splitlines() if (folder / LEDGER).is_file() else ():
            # A damaged line only makes its file the user's.
            with suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                if entry["format"] == LEDGER_FORMAT:
                    self._digests[entry["name"]] = entry["sha256"]
                    self.notes[entry["name"]] = dict(entry["notes"])

    def owns(self, name: str) -> bool:
        """Whether the file is there, exactly as partlab wrote it."""
        path = self.folder / name
        listed = name in self._digests and path.is_file() and not path.is_symlink()
        return listed and _digest(path) == self._digests[name]


class Ledgers(dict[Path, Ledger]):
    """The ledger of each folder, read once."""

    def __missing__(self, folder: Path) -> Ledger:
        return self.setdefault(folder, Ledger(folder))

    def owns(self, path: Path) -> bool:
        return self[path.parent].owns(path.name)


def check_replaceable(paths: Iterable[Path], overwrite: bool) -> None:
    """Refuse if writing these paths would destroy a file of the user's, unless ``overwrite`` allows that."""
    ledgers = Ledgers()
    foreign = []
    for path in paths:
        if path.is_dir():
            raise PartlabError(f"{path} is a folder, so no file can be written there; choose another -o")
        if not (folder := next(parent for parent in path.absolute().parents if parent.exists())).is_dir():
            raise PartlabError(f"{folder} is a file, so nothing can be written inside it; choose another -o")
        if not overwrite and os.path.lexists(path) and not ledgers.owns(path):
            foreign.append(path)
    if foreign:
        raise PartlabError(
            f"{name_some(foreign)} would be replaced, but partlab has no record of writing "
            f"{'them as they are' if foreign[1:] else 'it as it is'} now; choose another -o, or pass --overwrite"
        )


def _version(path: Path) -> tuple[int, int, int] | None:
    if not path.is_file():
        return None
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


@contextmanager
def recording(paths: Iterable[Path], **notes: str) -> Iterator[None]:
    """Enter in the ledgers those of ``paths`` that the block writes, even if it then fails."""
    before = {path: _version(path) for path in paths}
    try:
        yield
    finally:
        for path in (path for path, version in before.items() if _version(path) not in (None, version)):
            entry = {"format": LEDGER_FORMAT, "name": path.name, "sha256": _digest(path), "notes": notes}
            # One append, so commands can share a folder. The newline comes first, to end a line that was cut off.
            with naming_full_disk(path.parent / LEDGER), (path.parent / LEDGER).open("ab") as ledger:
                ledger.write(f"\n{json.dumps(entry)}".encode())


@contextmanager
def replacing(paths: Iterable[Path], overwrite: bool) -> Iterator[None]:
    """Wrap the writing of a command's outputs: ``paths`` are all that the block may write.

    Raises:
        PartlabError: Before the block runs, if one of them is the user's and ``overwrite`` is false.
    """
    paths = list(paths)
    check_replaceable(paths, overwrite)
    with recording(paths):
        yield
