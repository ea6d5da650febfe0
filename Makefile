PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run test test-unit test-slurm test-conda test-endpoint test-tutorial test-snakemake lint benchmark setup lock docs

run: $(READY)
	$(BIN)/snakemake --cores all

# The workflow's long files go first, so that the short ones fill the time of whichever worker is free.
test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder tests/workflow tests/system tests/unit

test-unit: $(READY)
	$(BIN)/pytest --numprocesses 2 tests/unit

# Installs the oldest and the newest Snakemake that pyproject.toml allows, each in a temporary folder.
test-snakemake: $(READY)
	$(BIN)/pytest tests/system/with_each_snakemake.py

# Needs root and apt. It installs SLURM, runs a one-node cluster on loopback, and removes both again.
test-slurm: $(READY)
	tests/system/with-slurm.sh $(BIN)/pytest tests/system/on_slurm.py

# Needs conda on the PATH.
test-conda: $(READY)
	$(BIN)/pytest tests/system/in_conda.py

# Needs llama.cpp's llama-server on the PATH, as from conda-forge.
test-endpoint: $(READY)
	$(BIN)/pip install --quiet --upgrade --target .venv/peers --no-deps gguf
	PYTHONPATH=.venv/peers $(BIN)/pytest tests/system/with_llama_server.py

# Installs a wheel and a git URL, each in a temporary environment, and follows the README and the notebook there.
test-tutorial: $(READY)
	$(BIN)/pytest tests/system/in_fresh_environment.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

# The peers go into a folder of their own, so that they change none of the pinned packages.
benchmark: run
	$(BIN)/pip install --quiet --upgrade --target .venv/peers --no-deps --requirement benchmarks/peers.txt
	PYTHONPATH=.venv/peers $(BIN)/python benchmarks/planted_rules.py results/reports/default --plot results/sieve.png
	$(BIN)/python benchmarks/start.py
	$(BIN)/python benchmarks/speed.py --models MiniLM-L6 --seconds 2

setup: $(READY)

$(READY): envs/requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement envs/requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

# Resolves pyproject.toml afresh. torch's own CUDA packages stay out, since they differ by platform.
lock:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet torch==2.13.0 editables --editable '.[dev]'
	{ echo "# Every package of the development environment, pinned. To renew: make lock"; \
	  $(BIN)/pip freeze --exclude-editable | grep -viE '^(nvidia|cuda|triton)' | sed 's/+cpu$$//'; } > envs/requirements.lock

docs: $(READY)
	$(BIN)/python docs/generate.py
