# The kernels under other compilers, CPUs and sanitizers. Included by the Makefile.
.PHONY: test-asan test-tsan test-clang test-aarch64 test-no-avx

TESTABLE := $(VENV)/.built $(VENV)/.group-test
SITE = $(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
KERNEL_TESTS := tests/kernels tests/baskets
# Emulation leaves out the tests that compile with Numba and the three largest of similarity.
# The rest still call every kernel.
EMULATED := not (numba or both_back_ends or their_ceiling or too_wide or equal_rows or test_similarity[)
needs = @command -v $(1) >/dev/null || { echo "$@ needs $(1), from $(2)" >&2; exit 1; }

# $(call variant,CMAKE OPTIONS) makes a copy of the package in $(HERE), around a build of its own.
HERE = $(abspath $(VENV))/$@
define variant
$(CONFIGURE) -B $(HERE)/build $(1)
$(BIN)/cmake --build $(HERE)/build
@rm -rf $(HERE)/nearkin && cp -Rp src/nearkin $(HERE) && rm -f $(HERE)/nearkin/_kernels/*.so
@$(BIN)/cmake --install $(HERE)/build --prefix $(HERE)
@$(BIN)/python -m venv --without-pip $(HERE)/bare
endef
# A bare environment borrows the packages but not the editable install, which would win over the copy.
VARIANT_PYTEST = PYTHONPATH=$(HERE):$(SITE) $(HERE)/bare/bin/python -m pytest $(PARALLEL)

SANITIZE := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
# Python is not instrumented, so the runtime is preloaded, with the C++ library whose `throw` it
# wraps. Python frees little at exit, so leaks are not sought.
test-asan: $(TESTABLE)
	$(call needs,g++,Debian's g++)
	$(call variant,-DCMAKE_CXX_COMPILER=g++ -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG='-O1 -g1' \
	    -DCMAKE_CXX_FLAGS='$(SANITIZE) -D_GLIBCXX_ASSERTIONS')
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
	    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	    $(VARIANT_PYTEST) --capture=sys -k 'not numba' $(KERNEL_TESTS) $(ARGS)

test-tsan:
	@mkdir -p $(HERE)
	$(CXX) -std=c++20 -O1 -g -Wall -Wextra -Werror -fsanitize=thread -pthread -Icpp \
	    tests/native/threads.cpp cpp/core/*.cpp -o $(HERE)/threads
	TSAN_OPTIONS=halt_on_error=1 $(HERE)/threads

test-clang: $(TESTABLE)
	$(call needs,clang++,Debian's clang)
	$(call variant,-DCMAKE_CXX_COMPILER=clang++ -DNEARKIN_WERROR=ON)
	$(VARIANT_PYTEST) -k 'not numba' $(KERNEL_TESTS) $(ARGS)

# The tests of baskets import Polars, which needs AVX; `make test` mines baskets on this CPU.
test-no-avx: $(TESTABLE)
	$(call needs,qemu-x86_64,Debian's qemu-user)
	OPENBLAS_CORETYPE=Nehalem qemu-x86_64 -cpu Nehalem $(BIN)/python -m pytest \
	    -k '$(EMULATED)' tests/kernels $(ARGS)

ARM := $(abspath $(VENV))/aarch64
ARM_PACKAGES := dmba duckdb hypothesis lazy-loader narwhals numba pandas polars pyarrow pytest \
    scikit-learn

test-aarch64: $(VENV)/.group-build $(ARM)/run
	$(call needs,aarch64-linux-gnu-g++,Debian's g++-aarch64-linux-gnu)
	$(call variant,-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DPython_EXECUTABLE=$(ARM)/run \
	    -DNEARKIN_WERROR=ON)
	env -u OPENBLAS_CORETYPE PYTHONPATH=$(HERE):$(ARM)/site $(ARM)/run -m pytest \
	    -k '$(EMULATED)' $(KERNEL_TESTS) $(ARGS)

# An arm64 Python with its packages, behind a script that emulates it.
$(ARM)/run: | $(VENV)/.created
	$(call needs,qemu-aarch64,Debian's qemu-user)
	$(call needs,micromamba,conda-forge)
	micromamba create --quiet --yes --prefix $(ARM)/python --platform linux-aarch64 \
	    --override-channels --channel conda-forge python=3.11
	$(PIP) --target $(ARM)/site --python-version 3.11 --only-binary :all: \
	    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 $(ARM_PACKAGES)
	printf '#!/bin/sh\nexec qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu %s "$$@"\n' \
	    $(ARM)/python/bin/python >$@
	chmod +x $@
