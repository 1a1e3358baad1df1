# Each target sets up what it needs: uv in .tools, and the libraries of deploy/pins.txt in .venv.
VERSION := $(shell cat .python-version)
BIN := .venv/bin
UV := .tools/uv/bin/uv
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --constraints deploy/pins.txt
# `make test TRAIN=no` spares the download of PyTorch, and skips the tests that train a network.
TRAIN := yes
# uv compiles nothing ahead, so with this set every command would compile its libraries anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pins

demo: .venv/installed
	$(BIN)/beltsort demo

test: .venv/installed-dev $(if $(filter no,$(TRAIN)),,.venv/installed-train) .venv/installed-stock
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Renews every pin to the latest release that fits.
pins: | $(UV)
	$(UV) pip compile --quiet pyproject.toml --all-extras --universal --python-version $(VERSION) --upgrade \
		--no-annotate --custom-compile-command 'make pins' --output-file deploy/pins.txt

$(UV):
	bash deploy/fetch.sh uv .tools/uv

# An environment of another version is replaced. A Python is fetched only if the machine has none that fits.
$(BIN)/python$(VERSION): | $(UV)
	$(UV) python find --system $(VERSION) >/dev/null 2>&1 || test -e .tools/python$(VERSION) || \
		bash deploy/fetch.sh python .tools/python$(VERSION)
	PATH="$$PWD/.tools/python$(VERSION)/bin:$$PATH" $(UV) venv --quiet --clear --seed --python $(VERSION) .venv

NEEDS := pyproject.toml deploy/pins.txt $(BIN)/python$(VERSION)

.venv/installed: $(NEEDS) | $(UV)
	$(INSTALL) --editable .
	touch $@

.venv/installed-stock: benchmarks/requirements.txt $(NEEDS) | $(UV)
	$(INSTALL) --no-deps --requirements $<
	touch $@

.venv/installed-%: $(NEEDS) | $(UV)
	$(INSTALL) --editable '.[$*]'
	touch $@
