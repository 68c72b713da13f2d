# Everything is installed into .venv, and again only when a file that lists it has changed.

PYTHON ?= $(shell command -v python3.11 || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
PINS := requirements/constraints.txt
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint $(PINS)
# pip would compile on one core. A few of PyTorch's files are for a later Python, and fail.
COMPILE := $(BIN)/python -m compileall -qq -j 0 $(VENV)/lib >/dev/null 2>&1 || true

.PHONY: demo test test-extended test-all test-cluster test-bench bench lint install pins

demo: $(VENV)/.demo
	$(BIN)/muster run examples/tensorflow/job.yaml

# Many tests start `muster`, and a machine may be set never to keep compiled files.
test: SELECTION := --extended=no
test-extended: SELECTION := --extended=only
test test-extended test-all: lint
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --durations=10 $(SELECTION)

test-cluster: install
	@$(BIN)/python -m tests.cluster pytest tests/cluster -p no:cacheprovider --durations=10

# Short runs that only check that the benchmark and the soak still work. Neither judges a time.
test-bench: install
	$(BIN)/python -m bench.speed --small --chart $(VENV)/small.svg
	$(BIN)/python -m bench.soak --jobs 40 --schedules 4 --busy-machine

bench: install
	$(BIN)/python -m bench.speed --chart $(VENV)/performance.svg $(BENCH)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/.test

pins: install
	{ head -n 1 $(PINS); $(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//'; } > $(VENV)/pins
	mv $(VENV)/pins $(PINS)

$(VENV)/.demo: pyproject.toml $(PINS) requirements/demo.txt | $(BIN)/pip
	@echo "Installing Muster and TensorFlow into $(VENV). This takes a minute, the first time."
	@$(INSTALL) --editable . --requirement requirements/demo.txt
	@touch $@

$(VENV)/.test: pyproject.toml $(PINS) requirements/demo.txt requirements/test.txt | $(BIN)/pip
	@echo "Installing Muster, its tools and the examples' frameworks into $(VENV)."
	@$(INSTALL) --no-compile --editable '.[dev]' --requirement requirements/test.txt
	@$(COMPILE)
	@touch $@ $(VENV)/.demo

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
