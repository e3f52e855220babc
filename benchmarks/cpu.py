"""Every CPU figure of docs/performance.md: `make bench`."""

import argparse
from itertools import chain
from pathlib import Path

# Before torch, as the command does, so that its settings for OpenMP hold.
import partlab  # noqa: F401

# isort: split
import commands
import operators
import preparation
import steps
import training
import viewer
from figures import publish

if __name__ == "__main__":
    groups = {
        "operators": lambda: operators.figures(args.meshes),
        "steps": lambda: steps.paper_steps(args.methods, args.source),
        "surface": steps.small_surface_steps,
        "data": preparation.figures,
        "commands": commands.figures,
        "viewer": viewer.figures,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="builtin", help="the shapes to train on")
    parser.add_argument("--meshes", type=Path, help="a folder of shapes for the operators (default: generated chairs)")
    parser.add_argument("--json", default="runs/bench.json")
    parser.add_argument("--only", choices=groups, nargs="+", default=groups)
    parser.add_argument("--methods", nargs="+", default=training.STAGES + training.BASELINES + training.OWN_TRAINING)
    args = parser.parse_args()
    publish(chain.from_iterable(groups[name]() for name in args.only), args.json)
