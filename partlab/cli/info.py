"""``partlab info``."""

import json
from pathlib import Path
from textwrap import fill
from typing import Any

from partlab.cli.batch import model_parser

_GENERATORS = {
    "builtin": "built-in generated furniture",
    "assorted": "assorted generated furniture",
    "restyled": "restyled generated furniture",
}


def _line(title: str, values: list[Any]) -> None:
    text = "".join(character for character in ", ".join(map(str, values)) if character.isprintable())
    print(fill(text, 110, initial_indent=f"{title + ':':<13} ", subsequent_indent=" " * 14, break_on_hyphens=False))


def _scores(title: str, metrics: dict[str, float]) -> None:
    _line(title, [f"{name}={value:.4g}" for name, value in metrics.items() if "/" not in name] or ["none"])


def _test_scores(path: Path, about: dict[str, Any]) -> None:
    """Only those of this very model: a run's results may be of its last checkpoint, or of earlier weights."""
    from partlab.inference.model_file import digest_of

    if not (results := path.with_name("results.json")).exists():
        return
    tested = json.loads(results.read_bytes())
    if "weights" in tested:
        own = tested["weights"] == digest_of(path)
    else:
        own = "weights" not in about and (tested["experiment"], tested["checkpoint"]) == (
            about["experiment"],
            "best.ckpt",
        )
    if own:
        _line("tested on", [*tested.get("scans", tested["source"]), f"{tested['count']} cases"])
        _scores("test", tested["metrics"])
    else:
        _line("test", ["results.json is of other weights; run `partlab test` on checkpoints/best.ckpt"])


def _describe(path: Path, record: dict[str, Any]) -> None:
    from partlab.inference.wording import Phrasebook
    from partlab.shapes.categories import Category

    about = record["about"]
    data = about["data"]
    modules = record["blueprint"]["modules"]
    category = Category.restore(record["blueprint"]["category"])
    _line("model", [about["experiment"], f"{about['size']} size", f"{about['steps']} steps", f"seed {about['seed']}"])
    _line("networks", [module["kind"] for module in modules.values()])
    _line("category", [category.name])
    if kinds := modules.get("network", {}).get("arguments", {}).get("kinds"):
        _line("recognises", list(kinds))
    _line("parts", [f"{index} {name}" for index, name in enumerate(category.part_names)])
    sources = (_GENERATORS.get(source, source) for source in data["source"])
    _line("trained on", [f"{source} ({labels})" for source, labels in zip(sources, data["labels"], strict=True)])
    if "init_from" in about:
        _line("started from", [about["init_from"]])
    if "scans" in data:
        _line("scans", data["scans"])
    _line("protocol", [f"{name} {value}" for name, value in data["protocol"].items()])
    _scores("validation", about["validation"])
    _test_scores(path, about)
    books = {"": Phrasebook(category, about["phrases"])} if "phrases" in about else {}
    for kind, prior in record["blueprint"].get("priors", {}).items():
        books[f"{kind} "] = Phrasebook(Category.restore(prior["category"]), about["priors"][kind]["phrases"])
    if not books:
        _line("prompts", ["takes none"])
    for prefix, book in books.items():
        for index, name in enumerate(book.category.part_names):
            _line(prefix + name, book.phrases(index))


def run(verb: str, arguments: list[str]) -> int:
    args = model_parser(verb, "Say what a model knows, what it was trained on and how it scored.").parse_args(arguments)

    from partlab.errors import PartlabError
    from partlab.inference import model_file

    path = model_file.locate(args.model)
    record = model_file.read_record(path)
    try:
        _describe(path, record)
    except (KeyError, TypeError, ValueError) as error:
        raise PartlabError(f"{args.model}: its record of training or its results.json is damaged ({error})") from error
    return 0
