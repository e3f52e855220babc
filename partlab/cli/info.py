"""``partlab info``."""

import json
from textwrap import fill
from typing import Any

from partlab.cli.batch import model_parser


def _line(title: str, values: list[Any]) -> None:
    text = "".join(character for character in ", ".join(map(str, values)) if character.isprintable())
    print(fill(text, 110, initial_indent=f"{title + ':':<14}", subsequent_indent=" " * 14, break_on_hyphens=False))


def _scores(title: str, metrics: dict[str, float]) -> None:
    _line(title, [f"{name}={value:.4g}" for name, value in metrics.items() if "/" not in name] or ["none"])


def run(verb: str, arguments: list[str]) -> int:
    args = model_parser(verb, "Say what a model knows, what it was trained on and how it scored.").parse_args(arguments)

    from partlab.errors import PartlabError
    from partlab.inference import load, model_file

    model = load(args.model)
    about = model.about
    results = model_file.locate(args.model).with_name("results.json")
    try:
        data = about["data"]
        _line(
            "model", [about["experiment"], f"{about['size']} size", f"{about['steps']} steps", f"seed {about['seed']}"]
        )
        _line("category", [model.category])
        _line("parts", [f"{index} {name}" for index, name in enumerate(model.part_names)])
        sources = ("built-in generated furniture" if source == "builtin" else source for source in data["source"])
        _line("trained on", [f"{source} ({labels})" for source, labels in zip(sources, data["labels"], strict=True)])
        if "scans" in data:
            _line("scans", data["scans"])
        _line("protocol", [f"{name} {value}" for name, value in data["protocol"].items()])
        _scores("validation", about["validation"])
        if results.exists() and (tested := json.loads(results.read_bytes()))["experiment"] == about["experiment"]:
            _line("tested on", [*tested.get("scans", tested["source"]), f"{tested['count']} cases"])
            _scores("test", tested["metrics"])
    except (KeyError, TypeError, ValueError) as error:
        raise PartlabError(f"{args.model}: its record of training or its results.json is damaged ({error})") from error
    if model.phrasebook is None:
        _line("prompts", ["takes none"])
    else:
        for index, name in enumerate(model.part_names):
            _line(name, model.phrasebook.phrases(index))
    return 0
