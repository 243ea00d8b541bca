PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := build/lowest
PARALLEL ?= --numprocesses 2 --dist loadfile
DATA := build/tpch

.PHONY: demo test test-sqlalchemy test-lowest lint clean

demo: $(VENV)/.demo $(DATA)
	@cat examples/demo.sql
	@echo
	@$(BIN)/sqlmr explain --data $(DATA) --workers 2 -f examples/demo.sql
	@echo
	@$(BIN)/sqlmr --data $(DATA) --workers 2 --format table -f examples/demo.sql

test: $(VENV)/.dev
	$(BIN)/pytest $(PARALLEL)

# SQLAlchemy's own suite for dialects.
test-sqlalchemy: $(VENV)/.dev
	$(BIN)/pytest -c tests/sqlalchemy/pytest.ini --noconftest tests/sqlalchemy/dialect_suite.py

# A quick, broad selection of the tests, with each dependency at its lower bound.
LOWEST_TESTS := tests/api/test_api.py tests/api/test_python.py tests/api/test_lazy_sources.py \
	tests/api/test_sqlalchemy.py tests/api/test_to_pandas.py tests/cli/test_repl.py tests/sql/test_sql.py \
	tests/formats/test_copy.py tests/formats/test_csv.py tests/formats/test_formats.py tests/formats/test_parquet.py \
	tests/storage/test_delta.py \
	-k '(whole or not test_sql.py) and not no_record_is_cut and not workers and not killed and not overwrite'
# These are what holds the range of Dask releases that pyproject.toml allows.
LOWEST_CLUSTER_TESTS := $(patsubst %,tests/cluster/test_%.py,dashboard failures recovery cluster transfer dask_frames)

# The tests start dozens of processes, and each would otherwise compile its imports again.
test-lowest: export PYTHONDONTWRITEBYTECODE :=
test-lowest: export PYTHONPYCACHEPREFIX := $(abspath $(LOWEST))/bytecode
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest $(PARALLEL) $(LOWEST_TESTS)
	$(LOWEST)/bin/pytest $(PARALLEL) $(LOWEST_CLUSTER_TESTS)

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

$(LOWEST)/.installed: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python .ci/lowest.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install --quiet --no-compile --only-binary :all: --constraint $(LOWEST)/constraints.txt --editable '.[test]'
	touch $@

$(DATA): | $(VENV)/.demo
	rm -rf $@.part && mkdir -p $@.part
	$(BIN)/tpcgen-cli tpch parquet --scale-factor 1 --output-dir $@.part
	mv $@.part $@
