PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# torch's usual Linux wheel brings gigabytes of CUDA, which training does not use. To avoid them:
#   make demo TORCH="torch --index-url https://download.pytorch.org/whl/cpu"
TORCH ?= torch==2.13.0

.PHONY: demo test lint graphs models wet-model boptest-model

demo: $(VENV)/train.installed
	$(BIN)/heatpilot demo

test: $(VENV)/dev.installed lint
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

graphs: $(VENV)/train.installed
	$(BIN)/python -m heatpilot.trainer.cli.graphs

models: $(VENV)/train.installed
	$(BIN)/heatpilot train --config models/starter/config.toml --out runs/starter --overwrite
	cp runs/starter/actor.onnx runs/starter/checkpoint.safetensors models/starter/

wet-model: $(VENV)/train.installed
	$(BIN)/heatpilot train --building trainer/sim/example_wet_home.toml \
		--config models/wet/config.toml --out runs/wet --overwrite
	cp runs/wet/actor.onnx runs/wet/checkpoint.safetensors models/wet/

boptest-model: $(VENV)/train.installed
	$(BIN)/heatpilot train --boptest twin --boundary "$(BOUNDARY)" \
		--config models/boptest/config.toml --out runs/boptest --overwrite
	cp runs/boptest/actor.onnx models/boptest/

$(VENV)/%.installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
