# Needs only Python and make: the tools go into .tools/ and the test environments into .nox/.

PYTHON ?= python3
# The git revision that `make ecosystem` compares with.
REV ?= HEAD
# Passed on to pytest or the benchmark, as in `make test ARGS=tests/artifacts`.
ARGS ?=

TOOLS := .tools/installed
NOX := .tools/bin/nox
UNSTALL := .tools/bin/unstall
ENVIRONMENTS := frameworks mxnet tf1

.PHONY: demo test lint bench ecosystem clean $(ENVIRONMENTS)

# Exit status 1 means that findings were shown, which is what the slow examples are for.
demo: $(TOOLS)
	$(UNSTALL) check examples/*/slow; test $$? -eq 1
	$(UNSTALL) check examples/*/fixed

test: $(TOOLS)
	$(MAKE) --jobs 4 lint $(ENVIRONMENTS)
	$(NOX) --session tests -- $(ARGS)

lint $(ENVIRONMENTS): $(TOOLS)
	$(NOX) --session $@

bench: $(TOOLS)
	$(NOX) --session bench -- $(ARGS)

ecosystem: $(TOOLS)
	$(NOX) --session ecosystem -- $(REV) $(ARGS)

clean:
	rm -rf .tools .nox

$(TOOLS): pyproject.toml
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet nox==2026.10.20 --editable .
	touch $@
