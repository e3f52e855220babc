"""The ``partlab`` command: a light dispatcher that imports only the verb that runs."""

import sys
from collections.abc import Sequence
from importlib import import_module

from partlab.errors import PartlabError

VERBS = {
    "fit": ("train", "train an experiment, and first whatever it builds on"),
    "validate": ("train", "score a checkpoint on the validation split"),
    "test": ("train", "score a checkpoint on the test split"),
    "report": ("report", "turn tested runs into tables and a page with curves and a gallery"),
    "tables": ("tables", "train, test and report all that a paper's tables need"),
    "export": ("export", "write a benchmark's inputs and truths as files"),
    "score": ("score", "score any method's files against ground truth files"),
    "complete": ("complete", "complete point cloud or mesh files"),
    "segment": ("segment", "label the parts of files"),
    "view": ("view", "try a model in the browser"),
    "info": ("info", "say what a model knows and how it scored"),
}


def _usage() -> str:
    lines = "".join(f"\n  {verb:<9} {summary}" for verb, (_, summary) in VERBS.items())
    return f"usage: partlab VERB [options]\n\nPart-aware point cloud completion.\n{lines}\n\nSee `partlab VERB --help`."


def main(args: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    verb, *rest = list(sys.argv[1:] if args is None else args) or ["--help"]
    if verb in ("-h", "--help"):
        print(_usage())
        return 0
    if verb == "--version":
        print(import_module("importlib.metadata").version("partlab"))
        return 0
    try:
        if verb not in VERBS:
            raise PartlabError(f"unknown verb {verb!r}; choose from {', '.join(VERBS)}")
        return import_module(f"partlab.cli.{VERBS[verb][0]}").run(verb, rest)
    except (PartlabError, OSError) as error:
        print(f"partlab: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
