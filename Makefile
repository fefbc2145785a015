PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint tools

demo: .venv/.base
	$(BIN)/overfly demo

test: tools lint
	$(BIN)/pytest

lint: .venv/.extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Programs that some tests drive. Where they cannot be installed, those tests skip and say why.
tools:
	@missing=""; \
	for tool in chromium:chromium ogrinfo:gdal-bin java:default-jre-headless; do \
		command -v $${tool%:*} >/dev/null || missing="$$missing $${tool#*:}"; \
	done; \
	if [ -n "$$missing" ] && [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && apt-get install -qq --no-install-recommends $$missing >/dev/null; \
	fi

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/.extras: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[train,ray,dev]"
	@touch $@ .venv/.base
