PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS ?= .venv-peers
SAMPLES ?= $(or $(COPYDESK_TEST_SAMPLES),samples)

.PHONY: install models demo test test-all bench lint format

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# The tests never download. Those of real pretrained models run once these are in Hugging Face's cache.
models: install
	$(BIN)/python -m workflows.fetch_models HuggingFaceTB/SmolLM2-135M-Instruct

demo: install
	$(BIN)/copydesk demo $(ARGS)

test: install
	$(BIN)/pytest -m 'not slow' --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

# The slow tests take turns. Beside another Ray, torch's threads wait for each other and a training takes minutes.
test-all: test
	$(BIN)/pytest -m slow $(ARGS)

$(PEERS)/.installed: benchmarks/speed/peers/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement $<
	$(PEERS)/bin/pip install --quiet --no-deps recommenders==1.2.1
	touch $@

bench: install $(PEERS)/.installed
	$(BIN)/python -m benchmarks.speed $(PEERS)/bin/python $(SAMPLES) $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
