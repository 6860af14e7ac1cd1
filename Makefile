# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
QGIS_PYTHON ?= /usr/bin/python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

# The scripts of benchmarks/ that time us beside a peer. DATA is an optional folder of real data.
BENCHMARKS ?= kernel_speed compare_speed fem_speed commands
DATA ?=

.PHONY: demo test lowest-test lint bench install-test qgis-test qgis-plugin clean

demo: $(VENV)/.has-base
	mkdir -p build/demo
	$(BIN)/spintens estimate sample_data/town.gpkg -o build/demo/town.tif \
		--plot build/demo/town.png --overwrite
	@echo "The map is build/demo/town.tif, and its picture is build/demo/town.png."

test: $(VENV)/.has-test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

# The same tests, with each direct dependency at the lowest version that pyproject.toml allows.
lowest-test:
	$(PYTHON) -m venv $(VENV)-lowest
	$(PYTHON) .ci/lowest.py > $(VENV)-lowest/pins.txt
	PIP_CONSTRAINT=$(abspath $(VENV))-lowest/pins.txt $(MAKE) test VENV=$(VENV)-lowest

lint: $(VENV)/.has-lint $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.has-bench
	for name in $(BENCHMARKS); do \
		$(BIN)/python -m benchmarks.$$name $$([ $$name = commands ] && echo $(DATA)) || exit; \
	done

install-test:
	PYTHON=$(PYTHON) bash .ci/install-test

# Needs QGIS with its Python bindings: on Debian, `apt-get install qgis python3-qgis`.
qgis-test: $(VENV)/.has-base
	PATH="$(BIN):$$PATH" QT_QPA_PLATFORM=offscreen \
		$(QGIS_PYTHON) -m unittest discover -v -s qgis_plugin

qgis-plugin:
	mkdir -p build
	git archive -o build/spintens_qgis.zip --prefix=spintens_qgis/ --add-file=LICENSE \
		HEAD:qgis_plugin/spintens_qgis

clean:
	rm -rf $(VENV) $(VENV)-lowest build dist

$(VENV)/.has-base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --disable-pip-version-check -e .
	touch $@

$(VENV)/.has-%: $(VENV)/.has-base
	$(BIN)/pip install -q --disable-pip-version-check -e '.[$*]'
	touch $@
