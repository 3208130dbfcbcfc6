# Each command makes its own virtual environment, and rebuilds only the kernels that changed.

PYTHON ?= python3
BUILD_TOOLS = "setuptools>=77" "Cython>=3.1" "numpy>=2"
KERNELS = setup.py $(wildcard $(addprefix src/fastml/_kernels/*.,pyx pxd h))

.PHONY: demo test bench clean
.PRECIOUS: .venv-%/installed

demo: .venv-examples/built
	.venv-examples/bin/python examples/demo.py

bench: .venv-bench/built
	.venv-bench/bin/pytest benchmarks -q --benchmark-max-time=0.5 --benchmark-min-rounds=3 \
		--benchmark-columns=min,median,rounds --benchmark-group-by=param:case

test: BIN = .venv-test/bin
test: .venv-test/built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH=$(BIN):$$PATH cython-lint src/fastml/_kernels/*.pyx src/fastml/_kernels/*.pxd
	$(BIN)/mypy
	set -e; for target in $$($(BIN)/python -c 'import fastml._kernels as k; print(*k.SUPPORTED[:-1])'); \
	do echo "Kernel tests on $$target"; FASTML_TARGET=$$target $(BIN)/pytest -q -m 'kernel and not slow'; done
	$(BIN)/pytest -q

# The folder's suffix names the extra that it holds.
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --upgrade pip $(BUILD_TOOLS)
	touch $@

.venv-%/built: .venv-%/installed $(KERNELS)
	$(@D)/bin/pip install --quiet --no-build-isolation --editable ".[$*]"
	touch $@

clean:
	rm -rf build .venv-* src/*.egg-info
	find src -name '*.so' -delete
