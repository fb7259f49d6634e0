PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-services lint bench lock

run: .venv/requirements.txt  ## Set up, and serve the dashboard
	$(BIN)/cloud-orchestrator serve $(ARGS)

test: .venv/requirements-dev.txt  ## Set up, and run the tests on the embedded database
	$(BIN)/pytest -n 2 --dist loadscope $(ARGS)

test-services: .venv/requirements-dev.txt  ## The same tests, on PostgreSQL and Redis
	TEST_SERVICES=1 $(BIN)/pytest -n 2 --dist loadscope $(ARGS)

lint: .venv/requirements-dev.txt
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	CLOUD_ORCHESTRATOR_HOME=.venv/home $(BIN)/mypy
	CLOUD_ORCHESTRATOR_HOME=.venv/home $(BIN)/python manage.py makemigrations --check --dry-run

bench: .venv/requirements-dev.txt  ## The figures in docs/performance.md. Run it on a quiet machine
	$(BIN)/python -m benchmarks $(ARGS)

lock: .venv/requirements-dev.txt  ## Pin what pyproject.toml asks for
	$(BIN)/uv pip compile -q --universal --python-version 3.15 pyproject.toml \
		--custom-compile-command "make lock" -o requirements.txt
	$(BIN)/uv pip compile -q --universal --python-version 3.15 pyproject.toml --group dev -c requirements.txt \
		--custom-compile-command "make lock" --no-annotate -o requirements-dev.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15 or later is needed: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

# The copy records which pins are installed.
.venv/%.txt: %.txt pyproject.toml | $(BIN)/python
	@echo "Installing $< into .venv. This takes a minute or two, once."
	$(BIN)/pip install -q --disable-pip-version-check -r $< -e .
	cp $< $@
