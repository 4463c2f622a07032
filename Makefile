PYTHON ?= python3
# Add cuda13 or cuda12 to use an NVIDIA GPU, as in: make demo EXTRAS=webgpu,cuda13
EXTRAS ?= webgpu

.PHONY: demo test test-neighbours lint

demo: .venv-demo/installed
	.venv-demo/bin/python examples/demo.py

test: .venv-test/installed
	.venv-test/bin/python -m pytest -q -n auto

# A fixed sample of the tests of SciPy, scikit-learn and array-api-extra.
test-neighbours: .venv-test/installed
	for device in cpu webgpu; do \
		.venv-test/bin/python -m conformance scipy --device $$device --sample 100 -m "not slow" \
			--modules scipy.stats scipy.fft scipy.optimize scipy.integrate || exit; \
		.venv-test/bin/python -m conformance sklearn --device $$device --sample 20 \
			--modules sklearn.metrics sklearn.preprocessing sklearn.decomposition || exit; \
	done
	.venv-test/bin/python -m conformance extra --sample 10

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".[$*,$(EXTRAS)]"
	touch $@

.PRECIOUS: .venv-%/installed
