PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench stress screenshots

demo: .venv/ready
	$(BIN)/phasegate demo

test: .venv/ready
	$(BIN)/pytest -q -n auto

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev,postgres]'
	touch $@
