PYTHON ?= python3
VENV := .venv
BUILD := build/release
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

.PHONY: run build test test-large bench lint format clean

run: build
	$(VENV)/bin/pointkit demo

# The Python module, the C++ tests and the C++ benchmark share one build tree.
build: $(VENV)/has-build
	$(VENV)/bin/pip install --quiet --no-build-isolation --no-deps --editable . \
	  --config-settings build-dir=$(BUILD) \
	  --config-settings cmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON

test: build $(VENV)/has-test
	cmake $(BUILD) -DPOINTKIT_BUILD_TESTS=ON --log-level=WARNING
	cmake --build $(BUILD) --target pointkit_tests
	$(BUILD)/tests/cpp/pointkit_tests --gtest_brief=1
	$(VENV)/bin/pytest -q

test-large: build $(VENV)/has-test
	$(VENV)/bin/pytest -q -m large

# ROWS picks the rows whose names contain it, as in `make bench ROWS=chamfer`.
bench: build $(VENV)/has-bench
	cmake $(BUILD) -DPOINTKIT_BUILD_BENCHMARKS=ON --log-level=WARNING
	cmake --build $(BUILD) --target pointkit_bench
	$(VENV)/bin/python benchmarks/run.py --native $(BUILD)/benchmarks/pointkit_bench $(ROWS)

CXX_FILES = $(shell git ls-files '*.h' '*.cpp')

lint: build $(VENV)/has-test $(VENV)/has-lint
	@clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check
	ruff check
	mypy
	cmake $(BUILD) -DPOINTKIT_BUILD_TESTS=ON -DPOINTKIT_BUILD_BENCHMARKS=ON --log-level=WARNING
	$(VENV)/bin/python .ci/tidy.py $(BUILD)

format: $(VENV)/has-lint
	@clang-format -i $(CXX_FILES)
	ruff check --fix-only --quiet
	ruff format --quiet

clean:
	rm -rf build $(VENV)

$(VENV)/has-pip:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet 'pip>=25.1'
	touch $@

$(VENV)/has-%: pyproject.toml | $(VENV)/has-pip
	$(VENV)/bin/pip install --quiet --group $*
	touch $@
