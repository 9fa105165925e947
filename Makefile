# Each target installs what it needs into a virtual environment in this folder.
PYTHON ?= python3
DEMO := .venv-demo
DEV := .venv

.PHONY: demo test lint bench clean

demo: $(DEMO)/installed
	$(DEMO)/bin/wattwho demo

# One folder: make test ARGS=tests/fleet
test: $(DEV)/installed
	$(DEV)/bin/pytest $(ARGS)

lint: $(DEV)/installed
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

# Chosen sections: make bench ARGS="bars formats"
bench: $(DEV)/installed
	@$(DEV)/bin/python -m benchmarks $(ARGS)

clean:
	rm -rf $(DEMO) $(DEV) build dist .*_cache .hypothesis

# The base package alone: no torch.
$(DEMO)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/pip install --quiet --no-compile --editable .
	touch $@

# Every extra, torch included. Dependency groups came with pip 25.1.
$(DEV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet 'pip>=25.1'
	$(DEV)/bin/pip install --quiet --editable '.[all,train]' --group dev
	touch $@
