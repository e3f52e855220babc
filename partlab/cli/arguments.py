"""Mending a training command line where LightningCLI would silently lose part of it."""

import json
from collections.abc import Sequence
from typing import Any

import yaml

from partlab.cli.recipes import ConfigFile, find_config
from partlab.errors import PartlabError

_LISTS = ("--data.source", "--data.scans", "--networks")
_ALIASES = {"-c": "--config"} | {name.replace("data.", "data.init_args."): name for name in _LISTS}


def _parsed(option: str, value: str, example: str) -> Any:
    try:
        return yaml.safe_load(value)
    except yaml.YAMLError as error:
        raise PartlabError(f"{option} {value}: write {example}") from error


def _entries(option: str, value: str) -> list[object]:
    if not value.startswith(("[", "{")):
        return [] if value == "null" else [value]
    parsed = _parsed(option, value, "a folder, '{path: DIR, up: z}', or a list of these")
    return parsed if isinstance(parsed, list) else [parsed]


def _roles(origin: object, mapping: Any) -> dict[str, str | None]:
    if not isinstance(mapping or {}, dict):
        raise PartlabError(f"{origin}: upstream must map roles to experiments or runs, as in {{segmenter: segment}}")
    return dict(mapping or {})


class CommandLine:
    """Config files in order, and the flags, which override every file wherever they stand.

    Repeated sources add up, and ``upstream`` mappings merge role by role.

    Attributes:
        flagged_roles: The upstream roles that a flag names.
    """

    def __init__(self, args: Sequence[str]) -> None:
        self.files: list[ConfigFile] = []
        self.flags: list[str] = []
        self.flagged_roles: dict[str, str | None] = {}
        lists: dict[str, list[object]] = {}
        remaining = iter(args)
        for argument in remaining:
            name, equals, value = argument.partition("=")
            name = _ALIASES.get(name, name)
            if name not in ("--config", *_LISTS) and name.partition(".")[0] != "--upstream":
                self.flags.append(argument)
            elif not (value := value if equals else next(remaining, "")):
                raise PartlabError(f"{name} needs a value")
            elif name == "--config":
                self.files.append(find_config(value))
            elif name in _LISTS:
                lists.setdefault(name, []).extend(_entries(name, value))
            elif name == "--upstream":
                self.flagged_roles |= _roles(name, _parsed(name, value, "'{ROLE: RUN}'"))
            else:
                self.flagged_roles[name.partition(".")[2]] = None if value == "null" else value
        self.flags += [f"{name}={json.dumps(entries)}" for name, entries in lists.items()]

    def take_flag(self, *names: str) -> str | None:
        """Remove a flag that takes no separate value, and return it as it was written."""
        found = [flag for flag in self.flags if flag.partition("=")[0] in names]
        self.flags = [flag for flag in self.flags if flag not in found]
        return found[-1] if found else None

    def sets(self, option: str) -> bool:
        """Whether a file or a flag gives a top-level option."""
        in_flags = any(flag.partition("=")[0] == f"--{option}" for flag in self.flags)
        return in_flags or any(option in file.content for file in self.files)

    def arguments(self) -> list[str]:
        """For the parser."""
        arguments = []
        upstream: dict[str, str | None] = {}
        for index, file in enumerate(self.files):
            arguments.append(f"--config={file.path}")
            upstream |= _roles(file.path, file.content.get("upstream"))
            if file.category:
                arguments.append(f"--config={json.dumps({'data': {'init_args': {'category': file.category}}})}")
                if overlay := (file.content.get("categories") or {}).get(file.category):
                    arguments.append(f"--config={json.dumps(overlay)}")
            for earlier in self.files[:index]:
                if overlay := (earlier.content.get("presets") or {}).get(file.name):
                    arguments.append(f"--config={json.dumps(overlay)}")
        return [*arguments, f"--upstream={json.dumps(upstream | self.flagged_roles)}", *self.flags]
