PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.examples
	$(BIN)/causalrep example bfi

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra, renewed when the dependencies change.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
