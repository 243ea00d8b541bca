PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA := build/tpch

.PHONY: demo test lint clean

demo: $(VENV)/.demo $(DATA)
	@cat examples/demo.sql
	@echo
	@$(BIN)/sqlmr explain --data $(DATA) --workers 2 -f examples/demo.sql
	@echo
	@$(BIN)/sqlmr --data $(DATA) --workers 2 --format table -f examples/demo.sql

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# mypy and import-linter cannot follow the folder mapping in pyproject.toml, so they read the installed layout.
lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lib build/installed
	$(BIN)/pip install --quiet --no-deps --no-compile --target build/installed .
	cd build/installed && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml --cache-dir ../mypy sqlmr
	cd build/installed && $(abspath $(BIN))/lint-imports ../../pyproject.toml --no-cache

clean:
	rm -rf $(VENV) build

$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

$(DATA): | $(VENV)/.demo
	rm -rf $@.part && mkdir -p $@.part
	$(BIN)/tpcgen-cli tpch parquet --scale-factor 1 --output-dir $@.part
	mv $@.part $@
