VENV ?= .venv
RUNS ?= runs
BIN := $(VENV)/bin
FIT := $(BIN)/partlab fit --trainer.default_root_dir $(RUNS)
SMALL := --config experiments/presets/small.yaml
# The newest finished run of an experiment.
latest = "$$(dirname "$$(ls -t $(RUNS)/$(1)/*/model.safetensors | head -n 1)")"

.PHONY: install demo demo-p2m2 scan-model p2m2-tables ppcc-tables test test-all lint bench bench-gpu

install: $(VENV)/.has-base

# Train a small PartFlow for chairs, and draw one chair under several prompts.
demo: install
	$(FIT) --config experiments/partflow_chair.yaml $(SMALL) --data.batch_size 64
	$(BIN)/python scripts/demo.py $(call latest,partflow_chair) $(RUNS)/demo

# The same with P2M2-Net.
demo-p2m2: install
	$(FIT) --config experiments/p2m2_chair.yaml $(SMALL)
	$(BIN)/python scripts/demo.py $(call latest,p2m2_chair) $(RUNS)/demo-p2m2

# Train a small PPCC for real chair scans, from built-in data alone.
scan-model: install
	$(FIT) --config experiments/ppcc_chair.yaml $(SMALL)

# Train and test each method of a paper's tables, skipping what is finished, and write a report.
# Options: SOURCE and SCANS (folders), PRESET, PROTOCOL=paper, CATEGORIES, SEEDS, METHODS, and FLAGS for `partlab fit`.
CATEGORIES ?= chair
SEEDS ?= 0
TABLES = $(BIN)/partlab tables experiments/tables/$(1).yaml -o "$(RUNS)/reports/$(1)" --trainer.default_root_dir "$(RUNS)" \
	--categories $(CATEGORIES) --seeds $(SEEDS) $(if $(METHODS),--methods $(METHODS)) \
	$(if $(PRESET),--config experiments/presets/$(PRESET).yaml) \
	$(if $(PROTOCOL),--config experiments/presets/$(PROTOCOL)_protocol.yaml) \
	$(if $(SOURCE),--data.source "$(SOURCE)") $(FLAGS)

p2m2-tables: install
	$(call TABLES,p2m2)

ppcc-tables: install
	$(call TABLES,ppcc) $(if $(SCANS),--data.scans "$(SCANS)")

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
	$(BIN)/python benchmarks/cpu.py --json "$(RUNS)/bench.json" $(if $(SOURCE),--source "$(SOURCE)")

bench-gpu: install
	$(BIN)/python benchmarks/gpu.py --json "$(RUNS)/bench_gpu.json" $(if $(SOURCE),--source "$(SOURCE)")

$(VENV)/.has-%: pyproject.toml
	scripts/install.sh $(VENV) $(filter-out base,$*)
	touch $@
