PYTHON ?= python3
BIN := .venv/bin
CLIENT := clients/typescript
# The tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-frameworks lint lint-client benchmarks install-python install-client

demo: .venv/base.stamp
	@$(BIN)/relive demo

# By default the files with the fewest tests would go last, and those are the slowest.
test: .venv/dev.stamp
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# They are large, and hold some libraries at older versions than `make test` wants.
test-frameworks: .venv-frameworks/stamp framework_tests/vercel_ai/node_modules/stamp
	.venv-frameworks/bin/python -m pytest framework_tests --numprocesses 2 --dist loadfile

lint: .venv/dev.stamp lint-client
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

ifneq ($(shell command -v npm)$(CI),)
lint-client: $(CLIENT)/node_modules/stamp
	cd $(CLIENT) && npm run --silent lint
else
lint-client:
	@echo "Skipped the TypeScript client: npm is not on PATH."
endif

benchmarks: .venv/dev.stamp
	$(BIN)/python -m benchmarks

install-python: .venv/dev.stamp

install-client: $(CLIENT)/node_modules/stamp

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[dev]"
	@touch $@

$(CLIENT)/node_modules/stamp: $(CLIENT)/package.json
	cd $(CLIENT) && npm install --no-audit --no-fund --ignore-scripts --loglevel=error
	@touch $@

.venv-frameworks/stamp: pyproject.toml framework_tests/requirements.txt | .venv/dev.stamp
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --editable . -r framework_tests/requirements.txt
	@touch $@

framework_tests/vercel_ai/node_modules/stamp: framework_tests/vercel_ai/package.json
	cd $(<D) && npm install --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel=error
	@touch $@
