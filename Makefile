# Needs only Python and make: the tools go into .tools/ and the test environments into .nox/.

PYTHON ?= python3
# The git revision that `make ecosystem` compares with.
REV ?= HEAD
# Passed on to pytest or the benchmark, as in `make test ARGS=tests/artifacts`.
ARGS ?=

TOOLS := .tools/installed
NOX := .tools/bin/nox
ENVIRONMENTS := frameworks mxnet ray tf1

.PHONY: demo test lint bench ecosystem clean $(ENVIRONMENTS)

demo: $(TOOLS)
	cd examples/first_steps && export PATH="$(CURDIR)/.tools/bin:$$PATH" && \
	unstall run train_numpy.py && \
	unstall verify --yes --root . --try fix.diff -- python train_numpy.py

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
