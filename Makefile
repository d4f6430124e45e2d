# Each target sets up what it needs in .venv. Only Python 3.11+, make and a C++20 compiler are assumed.
PYTHON ?= python3
VENV ?= .venv
JOBS ?= auto
FORMS ?= sdist wheel git no-compiler
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip install --quiet
CPP := $(shell find cpp -name '*.[ch]pp')
BUILD = PATH="$(BIN):$$PATH" $(PIP) --no-build-isolation --editable . -Cbuild-dir=$(VENV)/build
# pytest-benchmark, where `make bench` has installed it, objects to workers.
PARALLEL = -n $(JOBS) --dist worksteal -p no:benchmark
CONFIGURE = $(BIN)/cmake -S . -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_MAKE_PROGRAM=$(BIN)/ninja -DPython_EXECUTABLE=$(BIN)/python \
    -Dpybind11_DIR="$$($(BIN)/python -m pybind11 --cmakedir)"

.PHONY: demo test test-install lint format bench clean

demo: $(VENV)/.built
	@echo "Three films for Ada, Dev and Jo, from the ratings in examples/films.csv:"
	@$(BIN)/nearkin recommend examples/films.csv --for Ada --for Dev --for Jo -n 3
	@echo; echo "The films most like Alien:"
	@$(BIN)/nearkin similar examples/films.csv Alien -n 3

test: $(VENV)/.built $(VENV)/.group-test
	$(BIN)/python -m pytest $(PARALLEL) $(ARGS)

test-install:
	for form in $(FORMS); do tests/install/check.sh $$form $(PYTHON) || exit; done

include tests/native/checks.mk

lint: $(VENV)/.built $(VENV)/.group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(CPP) tests/native/*.cpp
	@$(CONFIGURE) -B $(VENV)/strict -DNEARKIN_WERROR=ON
	$(BIN)/cmake --build $(VENV)/strict

format: $(VENV)/.group-lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CPP) tests/native/*.cpp

bench: $(VENV)/.built $(VENV)/.group-bench
	@# A forced BLAS kernel would handicap the peers.
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m pytest bench $(ARGS)

clean:
	rm -rf $(VENV) build dist

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(PIP) 'pip>=25.1'
	@touch $@

.PRECIOUS: $(VENV)/.group-%
$(VENV)/.group-%: pyproject.toml $(VENV)/.created
	$(PIP) --group $*
	@touch $@

$(VENV)/.built: $(CPP) CMakeLists.txt $(VENV)/.group-build
	@echo "Building nearkin; the first time takes a minute or two."
	@$(BUILD)
	@touch $@
