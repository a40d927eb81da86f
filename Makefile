# Needs Python 3.11 or later, and no root. The first run sets up an environment in .venv.

PYTHON  ?= python3
VENV    ?= .venv
BIN     := $(VENV)/bin
JOBS    ?= auto
FIELDS  := p434 p503
PAPERS  := $(wildcard specs/*20[12]?.limb)
PINNED  ?= $(filter-out $(PAPERS),$(wildcard specs/*.limb specs/profiles/*.limb))

# These folders install inside the package. Editors and mypy follow links, but not pyproject.toml.
LINKS   := $(addprefix limbforge/,gen verify sike templates runtime_c specs)

.PHONY: all out test test-verilog test-full lint pins clean
.NOTPARALLEL:

# Regenerate and verify out/, run a known answer on each target, and print a table of results.
all: out
	@$(BIN)/python tools/results.py $(FIELDS:%=out/%)

out: $(VENV)/installed
	@for field in $(FIELDS); do \
	    echo "== $$field: generating, emulating and proving"; \
	    $(BIN)/limbforge gen $$field -o out/$$field || exit; \
	done

test: $(VENV)/installed
	$(BIN)/pytest -n $(JOBS) --dist loadfile

# The generated cores. It needs Verilator, Icarus Verilog and Yosys.
test-verilog: $(VENV)/installed
	$(BIN)/pytest -n $(JOBS) -m 'verilog and not full' tests/hardware

# With what is too slow for CI.
test-full: $(VENV)/installed
	$(BIN)/pytest -n $(JOBS) --dist loadfile -m 'full or not full'

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p limbforge

# Search again, and replace the pinned winners at the end of the shipped specs.
pins: $(VENV)/installed
	@for file in $(PINNED); do \
	    $(BIN)/python tools/pin.py $$file $(PIN_OPTIONS) || exit; \
	done

clean:
	rm -rf $(LINKS) .venv build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache

$(LINKS):
	@ln -s ../$(@F) $@

# Debian's Python can make no environment with a pip of its own until python3-venv is installed.
$(VENV)/installed: pyproject.toml | $(LINKS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	    "limbforge needs Python 3.11 or later: try make PYTHON=python3.11")'
	@echo "== setting up $(VENV)"
	@if $(PYTHON) -c 'import ensurepip' 2>/dev/null || ! $(PYTHON) -m pip -V >/dev/null 2>&1; then \
	    $(PYTHON) -m venv $(VENV) && pip="$(BIN)/python -m pip"; \
	else \
	    $(PYTHON) -m venv --without-pip $(VENV) && pip="$(PYTHON) -m pip --python $(BIN)/python"; \
	fi && $$pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
