PYTHON ?= python3
BIN := .venv/bin
PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadgroup

.PHONY: install demo tables test test-slow test-oldest lint gpu

install: .venv/installed

# uv does in seconds what takes pip minutes.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	touch $@

# The README's first commands.
demo: install
	rm -rf demo
	$(BIN)/gpcompile evolve examples/robots/furuta.toml --steps 400000000 --out demo
	$(BIN)/gpcompile check demo -o demo/review.html
	$(BIN)/gpcompile export demo -o demo/furuta.c
	$(BIN)/gpcompile verify demo demo/furuta.c
	$(BIN)/gpcompile replay demo -o demo/replay.html

tables: install
	$(BIN)/python benchmarks/write_tables.py

# Tests start many processes, which should not each have to compile our source.
# With ROTATION, the hash of a commit, a part of the slow tests runs too.
test: install
	$(BIN)/python -m compileall -q analysis compiler runtime search src
	$(BIN)/pytest $(PARALLEL) $(if $(ROTATION),-m 'not gpu' --rotation $(ROTATION))

test-slow: install
	$(BIN)/pytest $(PARALLEL) -m slow

test-oldest: install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --quiet --python .venv/oldest --resolution lowest-direct --editable '.[dev]'
	.venv/oldest/bin/pytest $(PARALLEL)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p gpcompile
	$(BIN)/lint-imports

# The tests and the benchmark that need an NVIDIA GPU. With KERNELS, a folder that
# benchmarks/gpu_kernels.py filled elsewhere, it uses PYTHON as it is and installs nothing.
SECONDS ?= 30
ifdef KERNELS
gpu: export PYTHONPATH := src:$(PYTHONPATH)
gpu:
	KERNELS=$(KERNELS) $(PYTHON) -m pytest --noconftest -m gpu tests/gpu; tested=$$?; \
	$(PYTHON) benchmarks/gpu.py $(KERNELS) --seconds $(SECONDS) && exit $$tested
else
gpu: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev,cuda]'
	$(BIN)/python benchmarks/gpu_kernels.py kernels
	$(MAKE) gpu KERNELS=kernels PYTHON=$(BIN)/python
endif
