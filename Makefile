PYTHON ?= python3
BIN := .venv/bin
BENCH := $(BIN)/python benchmarks

.PHONY: demo test lint lowest docs example bench bench-scale

demo: .venv/.core
	$(BIN)/washboard baseline demo-hardened --out reports/demo-baseline.parquet --force
	$(BIN)/washboard run demo-quantised --baseline reports/demo-baseline.parquet
	@echo "The plain model is less robust, so the same gates should fail it."
	$(BIN)/washboard run demo --baseline reports/demo-baseline.parquet; test $$? -eq 1

test: .venv/.extras
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/.extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lowest: .venv/.extras
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct --editable ".[all]"
	$(BIN)/uv pip install --quiet --python .venv/lowest onnx
	.venv/lowest/bin/pytest -p no:cacheprovider tests/test_any_versions.py tests/core/test_stored.py

docs: .venv/.extras
	$(BIN)/python docs/generate.py

example: .venv/.extras
	$(BIN)/python docs/example.py

bench: .venv/.extras
	$(BENCH)/steering.py
	$(BENCH)/corruptions.py
	$(BENCH)/attacks.py speed
	$(BENCH)/coco_scale.py map
	$(BENCH)/sensitivity.py
	$(BENCH)/tasks.py

bench-scale: .venv/.extras
	$(BENCH)/coco_scale.py gates
	$(BENCH)/commands.py
	$(BENCH)/scale.py samples scoring 4k

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q harness plugins
	touch $@

# These oracles would pull in a second OpenCV and old pins, so they come without dependencies.
.venv/.extras: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	$(BIN)/python -m pip install --quiet --no-deps imagecorruptions-imaug torchattacks pyautoattack
	touch $@ .venv/.core
