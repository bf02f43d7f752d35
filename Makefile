PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal
TORCH := $(shell grep '^torch==' requirements.txt)

# $(call install,ENVIRONMENT,ARGUMENTS). CI sets UV=1, which installs the same pins minutes sooner.
# pip still fetches torch, because it is pip's settings that choose the build for the CPU.
ifdef UV
install = $(1)/bin/pip install --quiet --no-compile --no-deps $(TORCH) uv==0.13.15 && \
	$(1)/bin/uv pip install --quiet --python $(1) $(2)
else
install = $(1)/bin/pip install --quiet $(2)
endif

.PHONY: book serve lint quick test test-full clean

book: .venv/ready
	$(BIN)/jupyter-book build . --warningiserror --keep-going
	@echo "Open _build/html/index.html in a browser, or run: make serve"

serve: book
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory _build/html $(PORT)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# For the edit-and-test loop: no site, and no test marked slow.
quick: lint
	$(PYTEST) --ignore tests/site -m "not slow and not full"

test: lint book .venv-colab/ready
	$(PYTEST)

test-full: lint book .venv-colab/ready
	$(PYTEST) -m ""

clean:
	rm -rf _build

.venv/ready: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(call install,.venv,-r requirements.txt)
	touch $@

# Colab's package versions, with neither teachsafe nor nbgrader: the notebooks are tested in it.
.venv-colab/ready: tests/colab-pins.txt requirements.txt
	$(PYTHON) -m venv .venv-colab
	$(call install,.venv-colab,-r tests/colab-pins.txt $(TORCH))
	touch $@
