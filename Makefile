# Every target sets up .venv if need be. That takes Python 3.11 or later, and on Linux x86-64 with 3.11 it includes k2.

PYTHON ?= $(shell python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3)
BIN := .venv/bin
INSTALLED := .venv/installed
# The stamp is written last. Without it, an interrupted install may have left broken packages, so none is trusted.
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --compile-bytecode $(if $(wildcard $(INSTALLED)),,--reinstall)
PROJECT := --editable . -r requirements/test.txt -r requirements/lint.txt
K2_RUNS_HERE := $(BIN)/python -c 'import sys, sysconfig; \
	sys.exit((sysconfig.get_platform(), sys.version_info[:2]) != ("linux-x86_64", (3, 11)))'

.PHONY: demo test test-slow test-cluster lint install

demo: install
	$(BIN)/senone demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --ignore tests/cluster --ignore tests/slow $(PYTEST_ARGS)

test-slow: install
	$(BIN)/pytest tests/slow $(PYTEST_ARGS)

# These start servers of their own, and most need root and the Debian packages that .ci/run lists.
test-cluster: install
	$(BIN)/pytest tests/cluster $(PYTEST_ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml $(wildcard requirements/*.txt)
	@test -f $@ || $(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or \
		sys.exit("Senone needs Python 3.11 or later. Name one: make PYTHON=/path/to/python3.11")'
	test -f $@ || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $(if $(wildcard $@),,--ignore-installed) uv
	@if $(K2_RUNS_HERE); then \
		$(INSTALL) $(PROJECT) -r requirements/pinned.txt && $(INSTALL) --no-deps -r requirements/k2.txt; \
	else \
		echo "k2 is packaged for Python 3.11 on Linux x86-64 only. Senone will search with its native engine."; \
		$(INSTALL) $(PROJECT); \
	fi
	touch $@
