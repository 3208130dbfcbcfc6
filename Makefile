# Each command makes its own virtual environment, and rebuilds only the kernels that changed.

PYTHON ?= python3
NUMPY ?= numpy
BUILD_TOOLS = "setuptools>=77" "Cython>=3.1" "numpy>=2"
CYTHON = $(wildcard $(foreach folder,src/fastml src/fastml/_kernels,$(folder)/*.pyx $(folder)/*.pxd))
KERNELS = setup.py src/fastml/_kernels/simd.h $(CYTHON)
BIN = .venv-test/bin

# Runs the tests marked $(2) on each target in the slice $(1) of those that this CPU runs.
test_targets = set -e; \
	targets=$$($(BIN)/python -c 'import fastml._kernels as k; print(*k.SUPPORTED[$(1)])'); \
	for target in $$targets; do \
		echo "Kernel tests on $$target"; \
		FASTML_TARGET=$$target $(3) $(BIN)/pytest -q -m '$(2) and not slow' tests; \
	done

.PHONY: demo bench bench-peers test dist test-installed compat cross sanitize clean
.PRECIOUS: .venv-%/installed

demo: .venv-examples/built
	.venv-examples/bin/python examples/demo.py

bench: .venv-bench/built
	.venv-bench/bin/pytest benchmarks/test_kernels.py -q --benchmark-max-time=0.5 \
		--benchmark-min-rounds=3 --benchmark-columns=min,median,rounds --benchmark-group-by=param:case

bench-peers: .venv-peers/built
	.venv-peers/bin/python -m benchmarks.peers

test: .venv-test/built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH=$(BIN):$$PATH cython-lint $(CYTHON) examples/downstream/src/medoids/*.pyx
	$(BIN)/mypy
	$(call test_targets,:-1,kernel)
	$(BIN)/pytest -q

# setuptools packs whatever an earlier build left in build/lib.* or listed in the egg-info.
dist: .venv-test/built
	rm -rf dist build/lib.* src/*.egg-info
	$(BIN)/python -m build --quiet --no-isolation --sdist --wheel
	$(BIN)/pytest -q tools/test_dist.py

# The tests against a plain `pip install`, with the given PYTHON, CC and NUMPY.
test-installed: BIN = build/installed/bin
test-installed:
	rm -rf build/lib.*
	$(PYTHON) -m venv --clear build/installed
	$(BIN)/pip install --quiet ".[test]" "$(NUMPY)"
	$(call test_targets,:-1,kernel)
	$(BIN)/pytest -q tests docs README.md

compat:
	$(MAKE) test-installed PYTHON=python3.11 CC=clang NUMPY="numpy==2.0.0"
	$(MAKE) test-installed PYTHON=python3.12 CC=gcc
	$(MAKE) test-installed PYTHON=python3.13 CC=gcc

cross: .venv-test/installed
	$(BIN)/python tools/cross.py $(MACHINES)

# Python is not built with the sanitizers, so their runtime is preloaded, with the C++ library whose
# exceptions it wraps. Reports go to a file descriptor that pytest must not capture.
SANITIZERS = -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
SANITIZED = PYTHONPATH=$(CURDIR)/build/sanitized PYTHONMALLOC=malloc PYTEST_ADDOPTS=--capture=sys \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1

sanitize: .venv-test/built
	rm -rf build/sanitized
	CC=gcc CFLAGS="$(SANITIZERS)" $(BIN)/python setup.py -q build --build-lib build/sanitized
	$(call test_targets,:,kernel and not native,$(SANITIZED))

# The folder's suffix names the extra that it holds.
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --upgrade pip $(BUILD_TOOLS)
	touch $@

.venv-%/built: .venv-%/installed $(KERNELS)
	$(@D)/bin/pip install --quiet --no-build-isolation --editable ".[$*]"
	touch $@

clean:
	rm -rf build dist .venv-* src/*.egg-info
	find src -name '*.so' -delete
