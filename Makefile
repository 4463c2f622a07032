PYTHON ?= python3
# Add cuda13 or cuda12 to use an NVIDIA GPU, as in: make demo EXTRAS=webgpu,cuda13
EXTRAS ?= webgpu
# For pytest, as in: make test-compiled TESTS="tests/test_fft.py -k irfft"
TESTS ?=

# Each environment has the clone as an editable install, which is interpreted, and a compiled copy
# of the package in a folder of its own. So no library in the clone can hide an edit.
SOURCES := setup.py $(shell find tenferro_array_api -name '*.py')
BESIDE_THE_TESTS := README.md benchmarks conformance docs examples pyproject.toml tests tools
COMPILED := .venv-test/compiled
# What differs when interpreted: reference counts, and where a signal handler can run.
SAMPLE := build deferral errors indexing interchange profile runtime signals values

.PHONY: demo test test-compiled test-interpreted test-neighbours test-wheel compiled lint clean

demo: .venv-demo/compiled/built
	PYTHONPATH=.venv-demo/compiled .venv-demo/bin/python examples/demo.py

test: test-compiled
	TENFERRO_TEST_DEVICES=cpu $(MAKE) test-interpreted TESTS="$(SAMPLE:%=tests/test_%.py)"

test-compiled: compiled
	cd $(COMPILED) && TENFERRO_TEST_BUILD=compiled PYTHONPATH=$$PWD \
		../bin/python -m pytest -q -n auto $(TESTS)

test-interpreted: .venv-test/installed
	TENFERRO_TEST_BUILD=interpreted .venv-test/bin/python -m pytest -q -n auto $(TESTS)

# A fixed sample of the tests of SciPy, scikit-learn and array-api-extra.
test-neighbours: compiled
	cd $(COMPILED) && export PYTHONPATH=$$PWD && for device in cpu webgpu; do \
		../bin/python -m conformance scipy --device $$device --sample 100 -m "not slow" \
			--modules scipy.stats scipy.fft scipy.optimize scipy.integrate || exit; \
		../bin/python -m conformance sklearn --device $$device --sample 20 \
			--modules sklearn.metrics sklearn.preprocessing sklearn.decomposition || exit; \
	done && ../bin/python -m conformance extra --sample 10

# The README's example, away from the clone and with only what the wheel itself asks for.
test-wheel: $(COMPILED)/built
	away=$$(mktemp -d) && trap 'rm -rf $$away' EXIT && $(PYTHON) -m venv $$away && \
		$$away/bin/pip install --quiet $(COMPILED)/dist/*.whl && \
		sed -n '/^```python/,/^```$$/{/^```/!p;}' README.md > $$away/example.py && \
		echo 'assert np.runtime.is_compiled()' >> $$away/example.py && \
		cd $$away && bin/python example.py

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

clean:
	rm -rf build .venv-*/compiled
	find tenferro_array_api \( -name '*.so' -o -name '*.pyd' \) -delete

# Tests import the package that lies beside them.
compiled: $(COMPILED)/built
	cd $(COMPILED) && rm -rf $(BESIDE_THE_TESTS)
	cp -R $(BESIDE_THE_TESTS) $(COMPILED)

.venv-%/compiled/built: .venv-%/installed $(SOURCES)
	rm -rf build $(@D)
	.venv-$*/bin/python -m pip wheel --quiet --no-deps --wheel-dir $(@D)/dist .
	.venv-$*/bin/python -m pip install --quiet --no-deps --target $(@D) $(@D)/dist/*.whl
	touch $@

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".[$*,$(EXTRAS)]"
	touch $@

.PRECIOUS: .venv-%/installed .venv-%/compiled/built
