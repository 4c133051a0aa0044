PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# The interpreter into which `make gensim` installs.
INTO ?= $(BIN)/python
CHECK_VERSION := -c 'import sys; assert sys.version_info >= (3, 14)'

# A notebook runs in its own directory, where a relative NER_DATA would not resolve.
export NER_DATA := $(if $(NER_DATA),$(shell cd "$(NER_DATA)" && pwd))

.PHONY: study test gpu lab vectors gensim lock

# Each target installs only the extras that it needs. A stamp file in .venv records each installation.
.venv/.installed-base: EXTRAS :=
.venv/.installed-test: EXTRAS := [dev,ocr,spacy,cluster]
.venv/.installed-gpu: EXTRAS := [dev]
.venv/.installed-lab: EXTRAS := [lab]
.venv/.installed-vectors: EXTRAS := [spacy]

study: .venv/.installed-base
	$(BIN)/ner study $(ARGS)

# The notebooks run in one process, because Jupyter kernels that start together can pick the same port.
test: .venv/.installed-test
	$(MAKE) gensim INTO=$(BIN)/python
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest --nbval --numprocesses 2 --dist loadfile --no-loadscope-reorder tests
	$(BIN)/pytest --nbval notebooks

gpu: .venv/.installed-gpu
	$(BIN)/python benchmarks/gpu.py $(ARGS)

lab: .venv/.installed-lab
	$(BIN)/jupyter lab notebooks

vectors: .venv/.installed-vectors
	$(BIN)/ner fetch spacy-lg

# Needs a C++ compiler: gensim has no wheel for Python 3.14, and the generated C in its source distribution
# does not compile for it. Without those files, the build runs Cython again. The edit-distance module has no
# Cython source, so it is stubbed; ner_core does not call it.
gensim: $(if $(filter $(BIN)/python,$(INTO)),.venv/.installed-base)
	@set -e; "$(INTO)" -m pip show --quiet gensim 2>/dev/null && exit; \
	echo "Compiling gensim"; \
	source_directory=$$(mktemp -d); trap 'rm -rf "$$source_directory"' EXIT; \
	"$(INTO)" -m pip download --quiet --no-deps --no-binary gensim --dest "$$source_directory" gensim==4.4.0; \
	tar -xzf "$$source_directory"/gensim-*.tar.gz -C "$$source_directory" --strip-components 1 \
		--exclude '*.c' --exclude '*.cpp'; \
	echo 'FastSS = editdist = None' > "$$source_directory/gensim/similarities/fastss.pyx"; \
	"$(INTO)" -m pip install --quiet --no-deps "$$source_directory"

# Needs uv. Adds new dependencies to constraints.txt; ARGS=--upgrade also moves all to their latest releases.
lock:
	uv pip compile pyproject.toml --all-extras --universal --no-annotate --quiet \
		--custom-compile-command 'make lock' --output-file constraints.txt $(ARGS)

.venv/.installed-%: pyproject.toml constraints.txt .python-version
	@$(PYTHON) $(CHECK_VERSION) || { echo "Python 3.14 is required: pass PYTHON=path/to/python to make"; exit 1; }
	$(BIN)/python $(CHECK_VERSION) 2>/dev/null || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.$(EXTRAS)'
	touch $@ .venv/.installed-base
