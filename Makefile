# Each target sets up what it needs, in .venv and build/. The packages of PYTHON are reused, so a PyTorch that
# is already there is not downloaded again.
PYTHON ?= python3
VENV ?= .venv
BENCH ?=
SWEEP ?=
CMAKE_OPTIONS ?=
FUZZ_SECONDS ?= 600
EXTRAS ?= test

# Looked up once, before .venv comes first on PATH.
python := $(shell "$(PYTHON)" -c 'import sys; print(sys.executable)')
bin := $(VENV)/bin
pip := "$(bin)/python" -m pip --disable-pip-version-check install
reused_bin := $(shell "$(python)" -c 'import sysconfig; print(sysconfig.get_path("scripts"))')
export PATH := $(abspath $(bin)):$(reused_bin):$(PATH)
# With the default shell, make looks some commands up by itself, on the old PATH.
SHELL := bash
jobs := $(shell nproc)

product := pyproject.toml CMakeLists.txt $(shell find bench/diff.c cmake include src python tests/c tests/fuzz -not -path '*__pycache__*')
c_files := $(shell find bench include src tests -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')

.PHONY: demo test test-slow sweep bench bench-jax bench-models bench-keras bench-loading bench-check lint sanitize sanitize-gpu test-arm clean
.PHONY: test-c test-python fuzz fuzz-ops fuzz-trace fuzzers test-compilers

demo: $(VENV)/installed
	"$(bin)/python" examples/demo.py

# Most of the time goes on importing PyTorch, so tests share the cores, and idle threads must not spin.
pytest_together = GOMP_SPINCOUNT=1000 "$(bin)/python" -m pytest -q -m '$(1) and not race' \
    --numprocesses auto --maxprocesses 4 --dist worksteal
pytest_races = "$(bin)/python" -m pytest -q -m '$(1) and race'

test: test-c test-python
	$(call pytest_races,not slow)

test-c: $(VENV)/installed
	ctest --test-dir build/package --output-on-failure --no-tests=error --parallel $(jobs)

test-python: $(VENV)/installed
	$(call pytest_together,not slow)

test-slow: $(VENV)/installed
	$(call pytest_together,slow)
	$(call pytest_races,slow)

sweep: $(VENV)/installed
	"$(bin)/python" tests/sweep/sweep.py $(SWEEP)

# Needs torchvision, and on a GPU also transformers and torch_geometric. Options leave JAX's cases out.
bench: $(VENV)/installed
	@"$(bin)/python" bench/speed.py $(BENCH)
	@$(if $(BENCH),,"$(bin)/python" bench/jax_scatters.py)

bench-jax: $(VENV)/installed
	"$(bin)/python" bench/jax_scatters.py $(BENCH)

# Needs a GPU, torchvision, transformers and torch_geometric.
bench-models: $(VENV)/installed
	"$(bin)/python" bench/models.py $(BENCH)

# Needs Keras, and the back end that KERAS_BACKEND names.
bench-keras: $(VENV)/installed
	"$(bin)/python" bench/keras_steps.py $(BENCH)

# Needs torchvision.
bench-loading: $(VENV)/installed
	"$(bin)/python" bench/loading.py $(BENCH)

# Needs torchvision, and 3 GB of room in TMPDIR.
bench-check: $(VENV)/installed
	build/package/bin/bench_diff "$(bin)/samebits"
	"$(bin)/python" bench/tracing.py $(BENCH)

lint: $(VENV)/installed
	$(pip) --quiet --requirement .ci/linters.txt
	clang-format --dry-run --Werror $(c_files)
	ruff check
	ruff format --check
	"$(bin)/python" -m mypy
	printf '%s\n' $(filter %.c,$(c_files)) | xargs -P $(jobs) -n 1 clang-tidy --quiet -p build/package

sanitize: $(VENV)/created
	cmake -S . -B build/sanitize -G Ninja -DSAMEBITS_TESTS=ON -DSAMEBITS_SANITIZE=ON -DSAMEBITS_CUDA=OFF
	cmake --build build/sanitize
	ctest --test-dir build/sanitize --output-on-failure --no-tests=error --parallel $(jobs)

# Needs a GPU, and CUDA's compute-sanitizer.
sanitize-gpu: $(VENV)/installed
	for tool in memcheck racecheck initcheck; do \
	    compute-sanitizer --tool $$tool --error-exitcode 1 build/package/bin/bare_gpu_calls || exit; \
	done

# NEON against the golden digests. Needs aarch64-linux-gnu-gcc and qemu-aarch64.
test-arm: $(VENV)/created
	cmake -S . -B build/arm -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
	    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc $(CMAKE_OPTIONS) -DSAMEBITS_CUDA=OFF
	cmake --build build/arm --target samebits_command
	qemu-aarch64 -L /usr/aarch64-linux-gnu build/arm/bin/samebits doctor

# The golden digests on each ISA of this machine, from two compilers at two levels. Needs clang.
test-compilers: $(VENV)/created
	set -e; for level in O0 O3; do for compiler in clang gcc; do \
	    folder=build/$$compiler-$$level; \
	    cmake -S . -B $$folder -G Ninja -DCMAKE_C_COMPILER=$$compiler -DCMAKE_C_FLAGS_RELEASE=-$$level \
	        -DSAMEBITS_CUDA=OFF $(CMAKE_OPTIONS); \
	    cmake --build $$folder --target samebits_command; \
	    $$folder/bin/samebits doctor; \
	done; done

fuzz: fuzz-trace fuzz-ops

# The corpus is kept from run to run. An input that fails is left in build/fuzz.
fuzz-trace fuzz-ops: fuzz-%: fuzzers
	mkdir -p build/fuzz/corpus/$*
	cd build/fuzz/corpus/$* && ../../bin/replay_$* --write-seeds
	cd build/fuzz && nice bin/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=256 \
	    -max_len=$(if $(filter ops,$*),28,8192) -len_control=0 -artifact_prefix=$*- corpus/$*

# Needs clang and its libFuzzer. Inlined and instrumented, one kernel can take clang a minute to compile.
fuzz_flags := -O1 -g1 -fno-inline -Dalways_inline=unused -fsanitize=fuzzer-no-link,address,undefined \
    -fno-sanitize-recover=all
fuzzers: $(VENV)/created
	cmake -S . -B build/fuzz -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS='$(fuzz_flags)' \
	    -DCMAKE_C_FLAGS_RELEASE= -DSAMEBITS_TESTS=ON -DSAMEBITS_CUDA=OFF
	cmake --build build/fuzz --target fuzz_ops fuzz_trace replay_ops replay_trace

clean:
	rm -rf build "$(VENV)"

$(VENV)/created:
	"$(python)" -m venv --without-pip "$(VENV)"
	"$(python)" -c 'import site; print(*site.getsitepackages(), site.getusersitepackages(), sep="\n")' \
	    > "$$("$(bin)/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/reused.pth"
	"$(bin)/python" -m pip --version > /dev/null 2>&1 || "$(bin)/python" -m ensurepip
	$(pip) --quiet 'scikit-build-core>=0.10' 'cmake>=3.24' ninja
	touch "$@"

$(VENV)/installed: $(VENV)/created $(product)
	CMAKE_ARGS='-DSAMEBITS_TESTS=ON $(CMAKE_OPTIONS)' SKBUILD_BUILD_DIR=build/package \
	    $(pip) --no-build-isolation '.[$(EXTRAS)]'
	touch "$@"
