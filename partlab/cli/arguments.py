"""Mending a training command line where LightningCLI would silently lose part of it."""

import json
from collections.abc import Sequence
from inspect import signature
from pathlib import Path

import yaml

from partlab.data import ShapeData
from partlab.errors import PartlabError

_PACKAGE = Path(__file__).parents[1]
# In a wheel the experiments lie inside the package; in a checkout, beside it.
SHIPPED = next(path for path in (_PACKAGE / "experiments", _PACKAGE.parent / "experiments") if path.is_dir())
_LISTS = ("--data.source", "--data.scans")
_ALIASES = {"-c": "--config"} | {name.replace("data.", "data.init_args."): name for name in _LISTS}


def find_config(name: str) -> Path:
    """A path under ``experiments/`` that the working directory lacks means the shipped file."""
    path = Path(name).expanduser()
    if not path.exists() and path.parts[:1] == ("experiments",):
        path = SHIPPED.joinpath(*path.parts[1:])
    if not path.is_file():
        raise PartlabError(f"--config {name}: no such file, here or among the shipped experiments in {SHIPPED}")
    return path


def _entries(option: str, value: str) -> list[object]:
    if not value.startswith(("[", "{")):
        return [value]
    try:
        parsed = yaml.safe_load(value)
    except yaml.YAMLError as error:
        raise PartlabError(f"{option} {value}: write a folder, '{{path: DIR, up: z}}', or a list of these") from error
    return parsed if isinstance(parsed, list) else [parsed]


def split_arguments(args: Sequence[str]) -> tuple[list[Path], list[str]]:
    """The config files in order, and the flags, which then override every file. Repeated sources add up."""
    configs = []
    flags = []
    remaining = iter(args)
    lists: dict[str, list[object]] = {}
    for argument in remaining:
        name, equals, value = argument.partition("=")
        name = _ALIASES.get(name, name)
        if name not in ("--config", *_LISTS):
            flags.append(argument)
            continue
        if not (value := value if equals else next(remaining, "")):
            raise PartlabError(f"{name} needs a value")
        if name == "--config":
            configs.append(find_config(value))
        else:
            lists.setdefault(name, []).extend([] if value == "null" else _entries(name, value))
    return configs, [*flags, *(f"{name}={json.dumps(entries)}" for name, entries in lists.items())]


def is_preset(path: Path) -> bool:
    """Presets suit every experiment, so upstream stages get them too."""
    content = yaml.safe_load(path.read_bytes()) or {}
    data = content.get("data", {})
    common = data.get("init_args", data).keys() <= signature(ShapeData).parameters.keys()
    return content.keys() <= {"size", "trainer", "data"} and "class_path" not in data and common
