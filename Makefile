PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test slow lint bench gpu-check

run: $(VENV)/.base
	$(BIN)/regbench run

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

slow: $(VENV)/.dev
	$(BIN)/pytest -m slow -rP

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	TF_CPP_MIN_LOG_LEVEL=2 $(BIN)/pytest benchmarks -rP --benchmark-columns=median,iqr,rounds

gpu-check: $(VENV)/.dev
	@nvidia-smi -L || { echo "gpu-check needs an NVIDIA GPU and its driver."; exit 2; }
	$(INSTALL) --editable '.[gpu]' 'jax[cuda12]'
	REGBENCH_REQUIRE_GPU=1 $(BIN)/pytest -m gpu
	$(BIN)/regbench run devices

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/.base
