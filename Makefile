PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench test-detectron2

demo: $(VENV)/.product
	$(BIN)/vidmt demo demo

test: $(VENV)/.tools
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(VENV)/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.tools
	$(INSTALL) '.[benchmarks]'
	$(BIN)/python -m benchmarks $(BENCH)

# detectron2 has no wheels, so its tests get an environment from conda-forge.
test-detectron2:
	test -d .venv-detectron2 || micromamba create --yes --prefix ./.venv-detectron2 \
		--channel conda-forge python=3.12 'detectron2=*=cpu*' pip
	.venv-detectron2/bin/pip install --quiet --editable '.[dev]'
	.venv-detectron2/bin/python -m pytest tests/models/detectron2_check.py

$(VENV)/.product: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) .
	touch $@

$(VENV)/.tools: $(VENV)/.product
	$(INSTALL) '.[dev,masks,ray,s3]'
	touch $@
