# The wheel, and the checks of other Pythons, compilers, CPUs and systems. docs/building.md says what each does.
PYTHONS := $(addprefix test-python-,3.11 3.12 3.13)
EMULATED := $(addprefix emulate-,x86_64 aarch64)
CROSS := $(addprefix cross-,osx-arm64 osx-64 win-64)
.PHONY: portable wheel test-wheel $(PYTHONS) test-lowest test-git test-clang test-serial test-torch test-arm \
	$(EMULATED) cross $(CROSS) test-wine predictions

portable: $(PYTHONS) test-lowest test-git test-clang test-serial test-torch $(EMULATED) test-arm cross

STRICT := -Csetup-args=-Dwerror=true

# What every other build's fits have to agree with.
test-wheel $(PYTHONS) test-lowest test-git test-clang test-serial test-torch test-arm: predictions
predictions: setup .venv/has-test
	PYTHONPATH=tests python tools/test_every_estimator.py

wheel: .venv/has-wheel
	tools/build-wheel

test-wheel: wheel
	tools/try-install python dist/*.whl

$(PYTHONS): test-python-%: wheel
	tools/conda-env .venv/python-$* python=$*
	tools/try-install .venv/python-$*/bin/python dist/*.whl

test-lowest: wheel .venv/lowest.txt
	CONSTRAINTS=.venv/lowest.txt tools/try-install python dist/*.whl

test-git: .venv/has-wheel
	tools/try-install python "git+file://$(CURDIR)"

test-clang: .venv/has-wheel
	tools/debian-packages clang libomp-dev
	CC=clang tools/try-install python . $(STRICT) -Csetup-args=-Dopenmp=enabled

# This build also has the oldest build tools.
test-serial: .venv/lowest.txt
	EXPECT_OPENMP=no tools/try-install python . $(STRICT) -Csetup-args=-Dopenmp=disabled --build-constraint $<

test-torch: wheel
	BESIDE=$$(grep '^torch' benchmarks/peers.txt) tools/try-install python dist/*.whl

test-arm: wheel emulate-aarch64
	tools/run-on-arm

$(EMULATED): emulate-%: .venv/has-build
	tools/emulate $*

cross: $(CROSS)
	for system in linux macos windows; do cibuildwheel --platform $$system --print-build-identifiers || exit; done

$(CROSS): cross-%: .venv/has-cross
	tools/cross-compile $*

test-wine: wheel cross-win-64
	tools/run-in-wine

# --no-deps gives each bound as it is written, so that bounds which contradict each other fail to install.
.venv/lowest.txt: pyproject.toml .venv/has-wheel
	uv pip compile --quiet --resolution lowest-direct --no-deps pyproject.toml --group build > $@.new
	mv $@.new $@
