PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
INSTALLED_DEV := $(VENV)/.installed-dev
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Enough to reach each kind of query. POSTGRES_TESTS=tests runs every test of an installation.
POSTGRES_FEATURES := advisories/advisories backports/family_lists bugs/mirror history/announcements \
	history/controller_changelogs history/retention history/scanning \
	verification/sending_back
POSTGRES_TESTS ?= tests/db tests/scheduler tests/web/test_server.py \
	$(patsubst %,tests/%.py,$(subst /,/test_,$(POSTGRES_FEATURES)))

.PHONY: demo test test-postgres test-real lint bench constraints

demo: $(INSTALLED)  ## Play the story, then keep serving. ARGS=--once exits instead.
	@$(BIN)/crdtrack demo $(ARGS)

test: $(INSTALLED_DEV)  ## Every test that needs nothing but Python and git.
	$(BIN)/pytest -q -n auto --dist worksteal -m "not (shared or server or packaging)" $(ARGS)

test-postgres: $(INSTALLED_DEV)  ## The database and the features again, on a PostgreSQL server of their own.
	$(BIN)/pytest -q -n auto --postgres -m "not (shared or server or packaging)" $(POSTGRES_TESTS) $(ARGS)

test-real: $(INSTALLED_DEV)  ## The rest: real data, real servers, and installing the package.
	$(BIN)/pytest -q -n auto --dist loadfile -m "shared or server or packaging" $(ARGS)

lint: $(INSTALLED_DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(INSTALLED_DEV)  ## Each figure beside its baseline. ARGS=--help lists them.
	$(BIN)/python -m benchmarks $(ARGS)

constraints:  ## Pin the newest versions of everything.
	rm -rf build/constraints
	$(PYTHON) -m venv build/constraints
	build/constraints/bin/pip install --quiet ".[dev]"
	build/constraints/bin/pip list --format freeze --exclude crdtrack --exclude pip --exclude setuptools > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) --editable .
	@touch $@

$(INSTALLED_DEV): $(INSTALLED)
	$(PIP_INSTALL) --editable ".[dev]"
	@touch $@
