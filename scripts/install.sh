#!/usr/bin/env bash
# Install this checkout into a virtual environment: install.sh VENV [EXTRAS]
set -euo pipefail
venv=$1
extras=${2:+[$2]}
cpu_torch="torch==${TORCH:-2.16.0}+cpu"

[ -x "$venv/bin/pip" ] || "${PYTHON:-python$(cat .python-version)}" -m venv "$venv"
pip="$venv/bin/pip"

# PyPI's torch for Linux brings gigabytes of CUDA libraries, which a machine without a GPU cannot use.
if [ "$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1 && ! "$pip" show -q torch 2>/dev/null; then
  "$pip" install -q "$cpu_torch" 2>/dev/null ||
    "$pip" install -q "$cpu_torch" --extra-index-url https://download.pytorch.org/whl/cpu ||
    echo "No CPU build of torch was found; installing the default one."
fi
"$pip" install -q -e ".$extras"
