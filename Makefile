PYTHON ?= python3
# Add cuda13 or cuda12 to use an NVIDIA GPU, as in: make demo EXTRAS=webgpu,cuda13
EXTRAS ?= webgpu

.PHONY: demo test lint

demo: .venv-demo/installed
	.venv-demo/bin/python examples/demo.py

test: .venv-test/installed
	.venv-test/bin/python -m pytest -q -n auto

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
