# Every target sets up what it needs. NO_SETUP=1 uses the environment in VENV as it is.
PRESET ?= $(if $(filter test-gpu bench,$(MAKECMDGOALS)),release,$(if $(filter demo,$(MAKECMDGOALS)),demo,dev))
PYTHON ?= python3
VENV ?= $(CURDIR)/.venv
BUILD := build/$(PRESET)
JOBS ?= $(shell nproc)
LLVM := 22

export VIRTUAL_ENV := $(VENV)
RUN := PATH="$(VENV)/bin:$$PATH" PYTHONPATH="$(CURDIR)/$(BUILD)/python"
CXX_FILES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.hpp' '*.cu')
FILES ?= $(filter %.cpp,$(CXX_FILES))

.PHONY: build setup configure demo test test-cpp test-python test-install test-arm test-gpu bench fuzz runnable wheel carry
.PHONY: wheels test-wheels test-short-sanitized test-frameworks test-numba record-instructions record-sanitizer
.PHONY: test-emulator test-stress test-sanitized docs lint lint-fast lint-tools tidy format clean

build: configure
	cmake --build $(BUILD) -j $(JOBS) $(if $(TARGET),--target $(TARGET))

ifndef NO_SETUP
setup: $(VENV)/.$(if $(filter demo,$(PRESET)),builds,ready)
lint-tools:
	tools/system-packages clang-format-$(LLVM) clang-tidy-$(LLVM)
endif

# Enough to build the package and compile a kernel.
$(VENV)/.builds: pyproject.toml
	tools/system-packages g++ cmake ninja-build ccache python3-dev python3-venv
	$(PYTHON) -m venv "$(VENV)"
	@echo "Installing NVIDIA's headers and compilers into $(VENV)"
	"$(VENV)/bin/python" tools/requirements.py build demo | "$(VENV)/bin/pip" install -q --no-compile -r /dev/stdin
	touch "$@"

$(VENV)/.ready: $(VENV)/.builds
	tools/system-packages libgtest-dev libgmock-dev graphviz doxygen
	"$(VENV)/bin/python" tools/requirements.py | "$(VENV)/bin/pip" install -q -r /dev/stdin
	for group in cuda12 cuda13 cuda-newest; do rm -rf "$(VENV)/$$group"; \
	  "$(VENV)/bin/python" tools/requirements.py $$group | "$(VENV)/bin/pip" install -q -t "$(VENV)/$$group" -r /dev/stdin \
	  || exit; done
	rm -rf "$(VENV)/cufile"
	"$(VENV)/bin/python" tools/requirements.py cufile | while read -r pin; do \
	  "$(VENV)/bin/pip" install -q --no-deps -t "$(VENV)/cufile/$${pin#*==}" "$$pin" || exit; done
	rm -rf "$(VENV)/cuda12-headers"
	"$(VENV)/bin/python" tools/requirements.py cuda12-headers | \
	  "$(VENV)/bin/pip" install -q -t "$(VENV)/cuda12-headers" -r /dev/stdin
	"$(VENV)/bin/python" tools/requirements.py cudla | "$(VENV)/bin/pip" install -q --no-deps --upgrade \
	  --platform manylinux2014_aarch64 -t "$(VENV)/cudla" -r /dev/stdin
	touch "$@"

configure: setup
	$(if $(NO_SETUP),,$(if $(filter clang asan tsan,$(PRESET)),tools/system-packages clang-$(LLVM) libclang-rt-$(LLVM)-dev llvm-$(LLVM)))
	@test $(BUILD)/build.ninja -nt CMakePresets.json || cmake --preset $(PRESET) -DPython_EXECUTABLE="$(VENV)/bin/python"

demo: configure
	cmake --build $(BUILD) -j $(JOBS) --target _core _pathfinder
	$(RUN) python -m cupola demo $(FILE)

docs: configure
	cmake --build $(BUILD) -j $(JOBS) --target python
	$(RUN) sphinx-build -q -j $(JOBS) --fail-on-warning docs build/docs

test: test-cpp test-python test-emulator

test-cpp: build
	$(RUN) ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

test-python: build
	$(RUN) CUPOLA_TEST_BUILD=$(BUILD) python -m pytest -q -n $(JOBS) --ignore tests/python/emulator $(ARGS)

# On the driver that is shipped, without the tests' layer.
test-emulator: build
	$(RUN) CUPOLA_TEST_BUILD=$(BUILD) CUPOLA_TEST_DRIVER=emulated python -m pytest -q -n $(JOBS) tests/python/emulator $(ARGS)

# They have a folder of their own, since PyTorch pins other versions of NVIDIA's wheels.
$(VENV)/frameworks/.ready: pyproject.toml | setup
	rm -rf "$(VENV)/frameworks"
	"$(VENV)/bin/python" tools/requirements.py frameworks | \
	  "$(VENV)/bin/pip" install -q --no-compile -t "$(VENV)/frameworks" -r /dev/stdin
	touch "$@"

test-frameworks: build $(VENV)/frameworks/.ready
	$(RUN):"$(VENV)/frameworks" CUPOLA_TEST_BUILD=$(BUILD) \
	  sh -c 'python -c "import jax, torch" && python -m pytest -q -n $(JOBS) tests/python/frameworks $(ARGS)'

# numba-cuda's own tests, which take ten minutes of CPU. ARGS=--record lists those that pass on a real GPU.
test-numba: build
	$(RUN):tests/python python -m emulator.numba_cuda.suite $(ARGS)

# These two need a real GPU, and the second compute-sanitizer.
record-instructions: runnable
	$(RUN):tests/python python3 -m emulator.instructions.recording $(ARGS)

record-sanitizer: runnable
	$(RUN):tests/python python3 -m emulator.bugs.sanitizer > tests/python/emulator/bugs/sanitizer.md

test-stress: export CUPOLA_TEST_RUNS ?= 200
test-stress: export CUPOLA_TEST_CYCLES ?= $(if $(CUPOLA_TEST_DRIVER),1000000,20000)
test-stress: runnable
	$(RUN) CUPOLA_CACHE=$(BUILD)/test-cache $(BUILD)/tests/$(if $(CUPOLA_TEST_DRIVER),gpu,hardening)_test --gtest_brief=1
	$(RUN) CUPOLA_TEST_BUILD=$(BUILD) python3 -m pytest -q tests/python/hardening $(ARGS)

test-sanitized:
	$(MAKE) PRESET=asan test-cpp
	$(MAKE) PRESET=tsan test-cpp

# The tests of ownership and threads alone.
test-short-sanitized:
	$(MAKE) PRESET=asan TARGET="runtime_test memory_test hardening_test" build
	$(RUN) ctest --test-dir build/asan -j $(JOBS) --output-on-failure -R '^(runtime|memory|hardening)$$'

# It needs python3.11, python3.12 and python3.13 on PATH, and PyPI.
test-install: configure
	cmake --build $(BUILD) -j $(JOBS) --target test_driver fake_nvml
	$(RUN) CUPOLA_TEST_BUILD=$(BUILD) python -m pytest -v --timeout 0 tests/install --ignore tests/install/test_manylinux.py $(ARGS)

# The tests find NVIDIA's compilers for Arm in a folder laid out as a virtual environment. Its programs, such as
# nvcc, are this machine's, since a program under qemu-user cannot start one for Arm.
ARM_ENV := $(CURDIR)/build/arm/environment
$(ARM_ENV)/.ready: pyproject.toml | setup
	$(if $(NO_SETUP),,tools/system-packages g++-aarch64-linux-gnu qemu-user googletest)
	rm -rf "$(ARM_ENV)"
	"$(VENV)/bin/python" tools/requirements.py | grep ^nvidia- | "$(VENV)/bin/pip" install -q --no-deps -r /dev/stdin \
	  --only-binary :all: $(patsubst %,--platform manylinux%_aarch64,2014 _2_27 _2_28) \
	  -t "$(ARM_ENV)/lib/python3/site-packages"
	for folder in bin nvvm/bin; do cp -r "$(VENV)"/lib/python3*/site-packages/nvidia/cu13/$$folder/. \
	  "$(ARM_ENV)/lib/python3/site-packages/nvidia/cu13/$$folder" || exit; done
	touch "$@"

# qemu-user cannot run this one, which executes itself.
test-arm: export GTEST_FILTER := -Streams.AProcessExitsUnderAnEndlessKernel
test-arm: $(ARM_ENV)/.ready
	$(MAKE) PRESET=arm build
	VIRTUAL_ENV="$(ARM_ENV)" ctest --test-dir build/arm -j $(JOBS) --output-on-failure $(ARGS)

# With the compiler's name and the flags of the release preset, it is served from the cache.
wheel: setup
	rm -f dist/*.whl
	$(RUN) CXX="$${CXX:-c++}" pip wheel -q --no-build-isolation --no-deps -w dist . \
	  -C cmake.define.CUPOLA_WERROR=ON -C cmake.define.CUPOLA_LINK_REQUIREMENTS=OFF

# For each Python in PYTHONS, with conda-forge's tools. It needs micromamba.
PYTHONS ?= 3.11 3.12 3.13 3.14 3.14t
wheels:
	for python in $(PYTHONS); do tools/manylinux-wheel $$python || exit; done

# Installs each of those outside the checkout, and tries it.
test-wheels: wheels configure
	cmake --build $(BUILD) -j $(JOBS) --target test_driver fake_nvml
	$(RUN) CUPOLA_TEST_BUILD=$(BUILD) python -m pytest -v --timeout 0 tests/install/test_manylinux.py $(ARGS)

# Packs a wheel and the binaries, so that a machine with a GPU needs no compiler: make test-gpu FROM=<that folder>.
carry:
	$(MAKE) PRESET=release TARGET="gpu_test test_driver fake_profiler tests/fake_nvml/all tests/cufile_shim/all bench/all examples/all emulated_driver" build
	$(MAKE) wheel
	rm -rf dist/carry && mkdir -p dist/carry && cp dist/*.whl dist/carry
	cd build/release && find libcupola.so.* cupola-worker emulator tests bench examples -name CMakeFiles -prune -o -type f -executable \
	  \( ! -name '*_test' -o -name gpu_test \) -exec install -D -s {} ../../dist/carry/{} \;
	cp -P build/release/libcupola.so dist/carry
	cp examples/*.cu dist/carry/examples

ifdef FROM
BUILD := $(FROM)
RUN := PYTHONPATH="$(abspath $(FROM))/python"
runnable:
	$(PYTHON) -m pip install -q --no-index --no-deps --upgrade --target $(FROM)/python $(FROM)/*.whl
else
runnable: build
endif

test-gpu: runnable
	$(RUN) CUPOLA_CACHE=$(BUILD)/test-cache CUPOLA_TEST_DRIVER=real $(BUILD)/tests/gpu_test --gtest_brief=1
	$(RUN) CUPOLA_TEST_BUILD=$(BUILD) CUPOLA_TEST_DRIVER=real python3 -m pytest -q $(ARGS)

bench: runnable
	$(RUN) CUPOLA_BUILD=$(BUILD) python3 bench $(ARGS)

fuzz: build
	$(if $(NO_SETUP),,tools/system-packages clang-$(LLVM) libclang-rt-$(LLVM)-dev llvm-$(LLVM))
	$(RUN):tests/python python tests/fuzz/run.py --compiler clang++-$(LLVM) $(ARGS)

lint: lint-fast tidy

lint-fast: lint-tools build
	@clang-format-$(LLVM) --dry-run --Werror $(CXX_FILES)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) MYPYPATH=$(BUILD)/python mypy -p cupola
	$(RUN) MYPYPATH=$(BUILD)/python mypy tools bindings/generator examples docs/conf.py
	$(RUN) python tools/layers.py
	$(RUN) python tools/import_cycles.py

# Without GCC's own flags and its precompiled headers, which Clang cannot read and which would hide a missing include.
tidy: lint-tools configure
	@mkdir -p $(BUILD)/tidy
	@sed 's/-Winvalid-pch -include [^ ]*//; s/-fpeel-loops -fvect-cost-model=dynamic//' \
	  $(BUILD)/compile_commands.json > $(BUILD)/tidy/compile_commands.json
	@printf '%s\n' $(FILES) | xargs -P $(JOBS) -n 1 clang-tidy-$(LLVM) -p $(BUILD)/tidy --quiet

format: lint-tools setup
	@clang-format-$(LLVM) -i $(CXX_FILES)
	$(RUN) ruff check -q --fix-only
	$(RUN) ruff format -q

clean:
	rm -rf build dist
