# Every target sets up what it needs in .venv. The package is installed in place, and rebuilds itself when imported.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PIP := "$(BIN)/python" -m pip --disable-pip-version-check install --quiet
export PATH := $(BIN):$(PATH)

C_SOURCES = $(shell find src_c tests fastml/include -name '*.[ch]')

.PHONY: setup demo test test-hard test-sklearn test-core lint bench race
.PRECIOUS: .venv/has-%

setup: .venv/has-package

demo: setup
	"$(BIN)/python" examples/demo.py

test: setup .venv/has-test
	"$(BIN)/pytest" -q

# Allocations that fail, long runs, damaged models, and arrays of over 2^31 elements, which need 16 GB.
test-hard: setup .venv/has-test
	"$(BIN)/pytest" -q tests/hard_use

# scikit-learn's own test modules, from its installed package, with our classes in place of its own.
test-sklearn: setup .venv/has-test
	"$(BIN)/pytest" -q -c tests/sklearn_suite/pytest.ini

# The core's own tests, with warnings as errors, under AddressSanitizer and UBSan.
test-core: .venv/has-build
	"$(BIN)/meson" setup --reconfigure build/core -Dcore_tests=true -Dwerror=true -Db_sanitize=address,undefined \
		-Doptimization=1 -Ddebug=true
	"$(BIN)/meson" test -C build/core --print-errorlogs

lint: setup .venv/has-lint
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/cython-lint" fastml/_core/*.pyx fastml/_core/*.pxi
	@"$(BIN)/clang-format" --dry-run --Werror $(C_SOURCES)

# asv builds and times the last commit. BENCH='.*' runs every workload.
BENCH ?= ^suite\.quick_
bench: .venv/has-bench
	"$(BIN)/asv" machine --yes
	"$(BIN)/asv" run --bench '$(BENCH)' --show-stderr 'HEAD^!'

RACE ?= svm/ row/ linear/ mlp/ cnn/ image/ gp/ frozen tree/ boost/ walk classic/ small/ large/ cluster/ \
	reduce/ arima/ identify/ free-run/ som/ rnn/
race: setup .venv/has-bench .venv/peers/ready
	"$(BIN)/python" -m benchmarks.recurrent
	"$(BIN)/python" -m benchmarks.race $(RACE)

include tools/docs.mk tools/portable.mk

.venv/ready:
	$(PYTHON) -m venv .venv
	$(PIP) --upgrade 'pip>=25.3'
	touch $@

.venv/has-%: pyproject.toml .venv/ready
	$(PIP) --group $*
	touch $@

# CYTHON is given in full, so that a rebuild finds it whatever PATH is by then.
.venv/has-package: .venv/has-build
	CYTHON="'$(BIN)/cython'" $(PIP) --no-build-isolation --editable . -Cbuild-dir=build/editable
	touch $@

# SysIdentPy asks for an older NumPy than GPy allows, but runs on the newer.
.venv/peers/ready: benchmarks/peers.txt .venv/ready
	"$(BIN)/python" -m venv .venv/peers
	.venv/peers/bin/python -m pip --disable-pip-version-check install --quiet -r benchmarks/peers.txt
	.venv/peers/bin/python -m pip --disable-pip-version-check install --quiet --no-deps sysidentpy
	touch $@
