"""Finding experiment files. ``<recipe>_<category>.yaml`` is that file, or else ``<recipe>.yaml`` with that category."""

import re
from inspect import signature
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from partlab.data import ShapeData
from partlab.errors import PartlabError

_PACKAGE = Path(__file__).parents[1]
# In a wheel the experiments lie inside the package; in a checkout, beside it.
SHIPPED = next(path for path in (_PACKAGE / "experiments", _PACKAGE.parent / "experiments") if path.is_dir())


class ConfigFile(NamedTuple):
    """A file, the name that it was asked for by, and the category which that name gives it."""

    path: Path
    name: str
    content: dict[str, Any]
    category: str | None = None

    @property
    def data_arguments(self) -> dict[str, Any]:
        data = self.content.get("data")
        return (data.get("init_args", data) or {}) if isinstance(data, dict) else {}

    @property
    def is_recipe(self) -> bool:
        """A whole experiment, for any category."""
        model = self.content.get("model")
        return isinstance(model, dict) and "class_path" in model and "category" not in self.data_arguments

    @property
    def is_preset(self) -> bool:
        """Presets suit every experiment, so upstream stages get them too."""
        common = self.data_arguments.keys() <= signature(ShapeData).parameters.keys()
        return self.content.keys() <= {"size", "trainer", "data"} and common


def _existing(path: Path) -> Path | None:
    """A path under ``experiments/`` that the working directory lacks means the shipped file."""
    shipped = [SHIPPED.joinpath(*path.parts[1:])] if path.parts[:1] == ("experiments",) else []
    return next((place for place in (path, *shipped) if place.is_file()), None)


def _read(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise PartlabError(f"{path}: not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(content, dict):
        raise PartlabError(f"{path}: expected a mapping of settings, as in the files under {SHIPPED}")
    return content


def find_config(name: str) -> ConfigFile:
    path = Path(name).expanduser()
    if found := _existing(path):
        return ConfigFile(found, path.stem, _read(found))
    # Both a recipe's name and a category may hold underscores; the longest recipe wins.
    for mark in reversed(list(re.finditer("(?<=.)_(?=.)", path.stem))):
        if found := _existing(path.with_stem(path.stem[: mark.start()])):
            file = ConfigFile(found, path.stem, _read(found), path.stem[mark.end() :])
            if file.is_recipe:
                return file
    raise PartlabError(f"--config {name}: no such file, here or among the shipped experiments in {SHIPPED}")


def upstream_config(name: str, category: str) -> str:
    """The file of an upstream experiment. A recipe is taken for the category of the experiment that names it."""
    path = Path(name if name.endswith((".yaml", ".yml")) else f"experiments/{name}.yaml")
    file = find_config(str(path))
    if file.category or not file.is_recipe:
        return str(path)
    return str(path.with_stem(path.stem + "_" + re.sub(r"[^\w-]", "_", category)))
