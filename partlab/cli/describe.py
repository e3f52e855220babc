"""``--help`` for an experiment: the options of its own stage, network and data, with their present values."""

from argparse import SUPPRESS
from pkgutil import resolve_name
from typing import Any

from jsonargparse import ArgumentParser

from partlab.cli.experiment import Experiment

# Top-level options set these.
_LINKED = {"network", "size", "upstream", "init_from", "part_count"}


def _section(parser: ArgumentParser, key: str, spec: dict[str, Any]) -> None:
    added = parser.add_class_arguments(resolve_name(spec["class_path"]), key, skip=set(_LINKED), fail_untyped=False)
    values = {f"{key}.{name}": value for name, value in spec.get("init_args", {}).items()}
    for action in list(parser._actions):
        if action.dest in added and action.dest in values:
            action.default = values[action.dest]
        elif action.dest == key or action.dest.endswith(".help"):
            action.help = SUPPRESS


def experiment_help(experiment: Experiment, verb: str) -> str:
    settings = experiment.plain()
    names = " ".join(f"--config {file.name}.yaml" for file in experiment.command.files)
    roles = ", ".join(f"--upstream.{role} ({name})" for role, name in settings["upstream"].items() if name)
    description = f"The options of this experiment, at the {settings['size']} size, with its values as the defaults."
    network = settings["model"]["init_args"]["network"]
    description += f" Its network, --model.network, is {network['class_path']}."
    parser = ArgumentParser(
        usage=f"partlab {verb} {names} [options]".replace("%", "%%"),
        description=description + (f" It builds on {roles}." if roles else ""),
        add_help=False,
    )
    _section(parser, "model", settings["model"])
    _section(parser, "model.network", network)
    _section(parser, "data", settings["data"])
    return parser.format_help()
