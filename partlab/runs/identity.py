"""What a run is: when it may be reused, which runs share a row of a table, and what resuming may not change."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from partlab.data import ShapeData
from partlab.data.sources import GENERATORS
from partlab.digests import digest
from partlab.errors import PartlabError
from partlab.inference import model_file
from partlab.runs.checkpoint_file import Checkpoint, checkpoint_record

Settings = dict[str, Any]
# These change where and how fast a run goes, not what it is.
PLACEMENT_OPTIONS = ("default_root_dir", "accelerator", "devices", "num_nodes", "strategy", "precision", "logger")
_INCIDENTAL = (*PLACEMENT_OPTIONS, "enable_progress_bar", "log_every_n_steps", "enable_model_summary", "profiler")
# What these name is told by its content, wherever it lies.
_PATH_OPTIONS = ("source", "scans", "prompts")
_RESUMABLE_DATA_OPTIONS = ("batch_size", "steps_per_epoch", "val_cases", "skip_damaged", "allow_overlap")
_FINE_TUNE = "To go on from its weights in a new run, pass --init_from RUN in place of --ckpt_path"


class StoredRun(NamedTuple):
    """The settings and the identity that a checkpoint was trained under; either is empty if it is not known."""

    settings: Settings
    identity: dict[str, Any]


def _schedule(settings: Settings) -> Settings:
    return {name: value for name, value in settings["trainer"].items() if name not in _INCIDENTAL}


def identify(settings: Settings, data: ShapeData, code: str, sources: Mapping[str, str]) -> dict[str, Any]:
    """A run's identity. Its ``recipe`` is equal for runs that differ in their seed alone; its ``key`` allows reuse.

    Args:
        settings: With every rate and dimension filled in.
        code: A digest of the code of the stage, its networks, losses and data.
        sources: Digests of the weights that the run starts from or carries, by role.
    """
    trained_on = data.fingerprint("train", "val")
    data_options = {name: value for name, value in settings["data"]["init_args"].items() if name not in _PATH_OPTIONS}
    weights = [source.weight for source in data.training_sources()]
    data_recipe = (settings["data"]["class_path"], data_options, weights, data.settings(), trained_on)
    recipe = digest(
        settings["model"], settings["size"], code, _schedule(settings), data_recipe, sources.get("init_from")
    )
    processes = [str(settings["trainer"][name]) for name in ("devices", "num_nodes")]
    return {
        "experiment": settings["name"],
        "size": settings["size"],
        "seed": data.seed,
        "trained_on": trained_on,
        "prompts": data.settings().get("prompts"),
        "recipe": recipe,
        "key": digest(recipe, data.seed, processes, sources),
        "sources": dict(sources),
    }


def after_resuming(stored: Mapping[str, Any], present: dict[str, Any]) -> dict[str, Any]:
    """A run that went on under another schedule or other code is not what a new run would be, and is not reused."""
    if stored.get("key") == present["key"]:
        return present
    return present | {"key": None, "recipe": digest(stored.get("recipe"), present["recipe"])}


def stored_run(checkpoint: Checkpoint, folder: Path | None) -> StoredRun:
    """A checkpoint of format 1 leaves these to the config and the model file in its run's ``folder``."""
    if run := checkpoint_record(checkpoint).get("run"):
        return StoredRun(run["settings"], run["identity"])
    if folder is None or not (path := folder / "config.yaml").is_file():
        return StoredRun({}, {})
    settings = yaml.safe_load(path.read_bytes())
    identity = {}
    with suppress(PartlabError, KeyError):
        identity["trained_on"] = model_file.read_record(folder)["about"]["data"]["fingerprint"]
    identity["recipe"] = digest(settings["model"], settings["data"], settings["size"], _schedule(settings), identity)
    identity |= {"experiment": settings["name"], "size": settings["size"], "seed": int(settings["seed_everything"])}
    return StoredRun(settings, identity)


def _differences(option: str, given: Any, stored: Any) -> Iterator[tuple[str, Any, Any]]:
    """Options that did not exist when the run began are passed over."""
    if isinstance(given, dict) and isinstance(stored, dict):
        for name in (name for name in stored if name in given):
            within = option if name in ("init_args", "class_path") else f"{option}.{name}"
            yield from _differences(within, given[name], stored[name])
    elif isinstance(given, list) and isinstance(stored, list) and len(given) == len(stored):
        for pair in zip(given, stored, strict=True):
            yield from _differences(option, *pair)
    elif given != stored:
        yield option, given, stored


def _without(section: Settings, names: Iterable[str]) -> Settings:
    return {**section, "init_args": {k: v for k, v in section["init_args"].items() if k not in set(names)}}


def _source_entries(value: Any, without_paths: bool) -> list[Settings]:
    entries = value if isinstance(value, list) else [value] * bool(value)
    defaults = {"up": None, "front": None, "weight": 1.0, "simulate": False}
    spelled_out = [defaults | ({"path": entry} if isinstance(entry, str) else entry) for entry in entries]
    return (
        [entry | {"path": GENERATORS.get(str(entry["path"]))} for entry in spelled_out]
        if without_paths
        else spelled_out
    )


def check_same_run(stored: StoredRun, settings: Settings, data: ShapeData, checked_elsewhere: Iterable[str]) -> None:
    """Refuse to resume a run as another one. Its data may have moved, and its schedule may change."""
    if not stored.settings:
        return
    # Generated shapes are told by their number, since their last bits differ between machines.
    generated = all(source.path in GENERATORS for source in data.training_sources())
    by_content = "trained_on" in stored.identity

    def comparable(run: Settings) -> Settings:
        arguments = run["data"]["init_args"]
        sources = {
            name: _source_entries(arguments[name], by_content) for name in ("source", "scans") if name in arguments
        }
        return {
            **{name: run.get(name) for name in ("name", "seed_everything", "size", "init_from")},
            "model": _without(run["model"], ["network", *checked_elsewhere]),
            "data": _without(run["data"], [*_RESUMABLE_DATA_OPTIONS, *_PATH_OPTIONS]) | sources,
        }

    for option, given, earlier in _differences("", comparable(settings), comparable(stored.settings)):
        if (name := option.split(".")[:3])[-1] in ("source", "scans"):
            given, earlier = (run["data"]["init_args"][name[-1]] for run in (settings, stored.settings))
        raise PartlabError(
            f"--{'.'.join(name[1:])} {given} cannot apply to a run that was trained with {earlier}. {_FINE_TUNE}"
        )
    if by_content and not generated and data.fingerprint("train", "val") != stored.identity["trained_on"]:
        raise PartlabError(f"--data.source or --data.scans holds other shapes than this run trained on. {_FINE_TUNE}")
    prompts = stored.identity.get("prompts") or bool(stored.settings["data"]["init_args"].get("prompts"))
    if prompts not in (data.settings().get("prompts"), bool(settings["data"]["init_args"].get("prompts"))):
        raise PartlabError(f"--data.prompts holds other texts than this run trained on. {_FINE_TUNE}")
