VENV ?= .venv
RUNS ?= runs
BIN := $(VENV)/bin
FIT := $(BIN)/partlab fit --trainer.default_root_dir $(RUNS)
SMALL := --config experiments/presets/small.yaml
# A comma within a function's argument.
, := ,
# The newest finished run of an experiment.
latest = "$$(dirname "$$(ls -t $(RUNS)/$(1)/*/model.safetensors | head -n 1)")"

.PHONY: install furniture demo demo-p2m2 scan-model p2m2-tables ppcc-tables test test-all test-lowest lint bench bench-gpu

install: $(VENV)/.has-base

# Train the shipped model again, and replace partlab/weights/furniture.safetensors. See docs/furniture.md.
# MESHES holds a folder of meshes for each kind. SCANS, if given, are those that choose the checkpoint.
PRIORS := chair table lamp bed
FIT_PRIOR = $(FIT) --config experiments/partflow_$(1).yaml $(SMALL) --upstream.segmenter null \
	--data.source assorted --name prior_$(1)
# A second round teaches counts, and styles that the rest of the object does not suggest.
REFIT_PRIOR = $(FIT_PRIOR) --data.source restyled --model.network.sharpens true --init_from $(call latest,prior_$(1))
furniture: install
	$(FIT) --config experiments/segment_furniture.yaml $(SMALL) --data.builtin_shapes 16000 --data.batch_size 32 \
		--trainer.max_epochs 7
	$(FIT) --config experiments/surface_furniture.yaml $(SMALL) --upstream.segmenter null --data.builtin_shapes 32000 \
		--model.network.dims '{layers: 6}' --data.batch_size 32 --model.lr 0.0012 --data.steps_per_epoch 1000 \
		--trainer.max_epochs 22 --data.source builtin \
		$(if $(MESHES),--data.source '{path: "$(MESHES)"$(,) up: y$(,) front: +z$(,) weight: 20}') \
		$(if $(SCANS),--data.scans '{path: "$(SCANS)"$(,) up: y}')
	for category in $(PRIORS); do \
		$(call FIT_PRIOR,$$category) || exit; \
	done
	$(call REFIT_PRIOR,chair) --trainer.max_epochs 4
	$(call REFIT_PRIOR,table) --trainer.max_epochs 3
	$(BIN)/python scripts/pack_furniture.py $(call latest,surface_furniture) $(call latest,segment_furniture) \
		$(foreach category,$(PRIORS),$(call latest,prior_$(category)))

# Train a small PartFlow for chairs, and draw one chair under several prompts.
demo: install
	$(FIT) --config experiments/partflow_chair.yaml $(SMALL)
	$(BIN)/python scripts/demo.py $(call latest,partflow_chair) $(RUNS)/demo

# The same with P2M2-Net.
demo-p2m2: install
	$(FIT) --config experiments/p2m2_chair.yaml $(SMALL)
	$(BIN)/python scripts/demo.py $(call latest,p2m2_chair) $(RUNS)/demo-p2m2

# Train a small PPCC for real chair scans, from built-in data alone.
scan-model: install
	$(FIT) --config experiments/ppcc_chair.yaml $(SMALL)

# Train and test each method of a paper's tables, reusing or resuming earlier runs, and write a report.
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

test-lowest:
	scripts/test_lowest.sh

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/cpu.py --json "$(RUNS)/bench.json" $(if $(SOURCE),--source "$(SOURCE)") \
		$(if $(MESHES),--meshes "$(MESHES)")

bench-gpu: install
	$(BIN)/python benchmarks/gpu.py --json "$(RUNS)/bench_gpu.json" $(if $(SOURCE),--source "$(SOURCE)")

$(VENV)/.has-%: pyproject.toml
	scripts/install.sh $(VENV) $(filter-out base,$*)
	touch $@
