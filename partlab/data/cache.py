"""The cache: entries that are filled once, refilled when damaged, and removed when no longer used."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import time

from filelock import FileLock
from platformdirs import user_cache_path

from partlab.files.atomic import naming_full_disk

MAX_UNUSED_DAYS = 30
# The folder may be one of the user's own, so only what is named and filled like an entry is ever removed.
_ENTRY_NAME = re.compile(r"[0-9a-f]{16}(-[0-9a-f]{16})?")
_ENTRY_FILES = ("index.json", "values.npy")


def cache_folder() -> Path:
    return Path(os.environ.get("PARTLAB_CACHE") or user_cache_path("partlab"))


def _remove_outdated(entry: Path, subject: str) -> None:
    """The subject's other versions, and whatever has long gone unused. Open memory maps outlive their files."""
    for other in entry.parent.iterdir():
        if other != entry and _ENTRY_NAME.fullmatch(other.name) and any((other / n).exists() for n in _ENTRY_FILES):
            with suppress(OSError):
                if other.name.startswith(subject) or time() - other.stat().st_mtime > MAX_UNUSED_DAYS * 86400:
                    shutil.rmtree(other)


def cached[Content](
    subject: str, version: str, fill: Callable[[Path], object], read: Callable[[Path], Content]
) -> Content:
    """What ``read`` finds in an entry. It is filled once even by parallel runs, and never seen half written.

    Args:
        subject: A digest of what the entry is about. A new ``version`` of it replaces the earlier ones.
    """
    entry = cache_folder() / f"{subject}-{version}"
    damage = (OSError, ValueError, KeyError, TypeError, EOFError)
    with suppress(*damage):
        content = read(entry)
        with suppress(OSError):
            os.utime(entry)
        return content
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.parent / f"{subject}.lock"):
        with suppress(*damage):
            return read(entry)
        unfinished = entry.parent / f"{subject}.partial"
        for folder in (entry, unfinished):
            shutil.rmtree(folder, ignore_errors=True)
        unfinished.mkdir()
        try:
            with naming_full_disk(entry):
                fill(unfinished)
            unfinished.rename(entry)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
        _remove_outdated(entry, subject)
        return read(entry)
