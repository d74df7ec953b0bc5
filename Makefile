PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs wheel

demo: .venv/.examples
	$(BIN)/causalrep example bfi

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Builds the manual into site/, then runs its code.
docs: .venv/.dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile -o pythonpath=.ci/docs .ci/docs

wheel: | $(BIN)/python
	.ci/wheel

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra, renewed when the dependencies change.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
