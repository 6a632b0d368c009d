PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-service test-infra test-gpu test-lowest lint format pipelines constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@command -v $(PYTHON) >/dev/null || { echo "expertbank needs Python $(PYTHON_VERSION). Install it, or name it with make PYTHON=PATH."; exit 1; }
	@echo "Installing into .venv. The first time takes a few minutes."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev,dvc,server]'
	@# Or Python, started beside a clone called expertbank, would import that folder instead.
	echo "$(CURDIR)/src" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/expertbank-src.pth"
	touch $@

demo: $(INSTALLED)
	$(BIN)/expertbank demo

test: $(INSTALLED)
	$(BIN)/pytest -m "not slow" --numprocesses 2 --dist loadfile $(PYTEST_ARGS)

# The slow tests: runs of many steps, real scans, real processes and servers, DVC, and a stand-in for Kubeflow.
test-service: $(INSTALLED)
	$(BIN)/pytest -m slow --numprocesses 2 --dist worksteal $(PYTEST_ARGS)

test-infra: $(INSTALLED)
	tests/infra/prepare.sh
	PATH="$$PATH:$(CURDIR)/build/infra/bin" $(BIN)/pytest tests/infra --no-skips $(PYTEST_ARGS)

# These need no MLflow, KFP or decoder, so Python 3.12 with torch, timm and ONNX Runtime will do.
test-gpu: PYTHON = python3
test-gpu:
	PYTHONPATH=src$${PYTHONPATH:+:$$PYTHONPATH} $(PYTHON) -m pytest --confcutdir tests/gpu tests/gpu $(PYTEST_ARGS)

# The tests again, with every dependency at the lowest version that pyproject.toml allows.
test-lowest:
	uv venv --quiet --clear --python $(PYTHON_VERSION) build/lowest
	uv pip compile --quiet --python build/lowest --resolution lowest-direct pyproject.toml > build/lowest/pins.txt
	uv pip install --quiet --python build/lowest --compile-bytecode --constraint build/lowest/pins.txt --editable '.[dev]'
	build/lowest/bin/pytest --ignore tests/service --numprocesses 2 --dist loadfile $(PYTEST_ARGS)

# Static tools cannot follow the editable install, so links show them the package as it ships.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint/expertbank
	ln -s "$(CURDIR)"/src/expertbank/* "$(CURDIR)"/components "$(CURDIR)"/pipelines build/lint/expertbank
	MYPYPATH=build/lint $(BIN)/mypy -p expertbank
	PYTHONPATH=build/lint $(BIN)/lint-imports --no-cache

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

pipelines: $(INSTALLED)
	$(BIN)/python -m expertbank.pipelines pipelines

constraints:
	uv pip compile --quiet --upgrade --universal --python-version $(PYTHON_VERSION) --all-extras --no-annotate --no-header \
		--output-file constraints.txt pyproject.toml
