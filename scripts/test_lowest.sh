#!/usr/bin/env bash
# Run the tests with the lowest version of each dependency that pyproject.toml allows: test_lowest.sh [PYTEST_OPTION...]
set -euo pipefail
cd "$(dirname "$0")/.."
venv=.venv-lowest
mkdir -p $venv

"${PYTHON:-python3}" - >$venv/lowest.txt <<'PYTHON'
import re, tomllib

with open("pyproject.toml", "rb") as file:
    for requirement in tomllib.load(file)["project"]["dependencies"]:
        print("==".join(re.match(r"([\w-]+)(?:\[\w+\])?>=([\d.]+)", requirement).groups()))
PYTHON

TORCH=$(sed -n 's/^torch==//p' $venv/lowest.txt) PIP_CONSTRAINT=$PWD/$venv/lowest.txt scripts/install.sh $venv test
$venv/bin/pytest -n 2 --dist loadfile "$@"
