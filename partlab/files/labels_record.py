"""``labels.json``: which files ``partlab segment`` labelled, with which parts, and how they stand."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from partlab.errors import PartlabError
from partlab.files.atomic import write_text
from partlab.files.versions import check_format

LABELS_RECORD = "labels.json"
LABELS_FORMAT = 2
# A file is known by its size and this much of its start, so it may be moved or renamed, and is not read twice.
FINGERPRINT_BYTES = 2**16


@dataclass(frozen=True)
class Labelling:
    """What the labels of a file mean. ``record`` is the ``labels.json`` that says so."""

    labelled_by: str
    parts: tuple[str, ...]
    up: str | None = None
    front: str | None = None
    record: Path | None = field(default=None, compare=False)


def fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return f"{path.stat().st_size}-{hashlib.sha256(file.read(FINGERPRINT_BYTES)).hexdigest()[:16]}"


def _content(path: Path) -> dict[str, Any] | None:
    """None unless partlab wrote the record: the name is a common one."""
    try:
        content = json.loads(path.read_bytes())
    except OSError, ValueError:
        return None
    if not (isinstance(content, dict) and isinstance(content.get("format"), int) and "labelled_by" in content):
        return None
    check_format(path, content["format"], LABELS_FORMAT)
    return content


class _Record:
    """One folder's record. Format 1 lists no files, and has one labelling for ``unlisted`` ones."""

    def __init__(self, path: Path) -> None:
        self.unlisted: Labelling | None = None
        self.listed: dict[str, Labelling] = {}
        if (content := _content(path)) is None:
            return

        def labelling(entry: dict[str, Any]) -> Labelling:
            return Labelling(content["labelled_by"], tuple(entry["parts"]), entry.get("up"), entry.get("front"), path)

        try:
            if content["format"] == 1:
                self.unlisted = labelling(content)
            else:
                self.listed = {
                    mark: labelling(group) for group in content["groups"] for mark in group["files"].values()
                }
        except (KeyError, TypeError, AttributeError) as error:
            raise PartlabError(f"{path} is damaged; delete it, or run `partlab segment` again") from error


class LabelsRecords:
    """Finds the record that speaks of a file, reading each record once.

    Args:
        layout_folders: Lower-case names of the subfolders that belong to a data source, such as ``train``. A format 1
            record lists no files, so it speaks of its own folder and of these, and of no others.
    """

    def __init__(self, layout_folders: Collection[str] = ()) -> None:
        self.layout_folders = layout_folders
        self._records: dict[Path, _Record] = {}

    def find(self, path: Path) -> Labelling | None:
        within_layout = True
        for folder in path.absolute().parents:
            if folder not in self._records:
                self._records[folder] = _Record(folder / LABELS_RECORD)
            record = self._records[folder]
            if record.listed and (labelling := record.listed.get(fingerprint(path))):
                return labelling
            if record.unlisted and within_layout:
                return record.unlisted
            within_layout = within_layout and folder.name.lower() in self.layout_folders
        return None


def write_record(folder: Path, labelling: Labelling, files: Collection[Path]) -> None:
    """Say how ``files`` were labelled. What an earlier record says of the folder's other files is kept."""
    path = folder / LABELS_RECORD
    marks = {file.relative_to(folder).as_posix(): fingerprint(file) for file in files}
    pose = {name: axis for name, axis in (("up", labelling.up), ("front", labelling.front)) if axis}
    groups: list[Mapping[str, Any]] = [{"parts": list(labelling.parts), **pose, "files": marks}]
    if _Record(path).listed and (earlier := _content(path)):
        for group in earlier["groups"]:
            if others := {name: mark for name, mark in group["files"].items() if name not in marks}:
                groups.append(group | {"files": others})
    write_text(
        path, json.dumps({"format": LABELS_FORMAT, "labelled_by": labelling.labelled_by, "groups": groups}, indent=2)
    )
