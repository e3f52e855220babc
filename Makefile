VENV ?= .venv
RUNS ?= runs
BIN := $(VENV)/bin
FIT := $(BIN)/partlab fit --trainer.default_root_dir $(RUNS)
SMALL := --config experiments/presets/small.yaml
# The newest finished run of an experiment.
latest = "$$(dirname "$$(ls -t $(RUNS)/$(1)/*/model.safetensors | head -n 1)")"

.PHONY: install demo scan-model test test-all lint bench

install: $(VENV)/.has-base

# Train a small prompt-guided chair model, and draw one chair under several prompts.
demo: install
	$(FIT) --config experiments/p2m2_chair.yaml $(SMALL)
	$(BIN)/python scripts/demo.py $(call latest,p2m2_chair) $(RUNS)/demo

# Train a small chair model for real scans, from built-in data alone.
scan-model: install
	$(FIT) --config experiments/ppcc_chair.yaml $(SMALL)

test: $(VENV)/.has-test
	$(BIN)/pytest -n 2 --dist loadfile

test-all: $(VENV)/.has-test
	$(BIN)/pytest -n 2 --dist loadfile -m ""

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/operators.py
	$(BIN)/python benchmarks/training.py

$(VENV)/.has-%: pyproject.toml
	scripts/install.sh $(VENV) $(filter-out base,$*)
	touch $@
