# Needs only Rust and Python 3.14 or later. Everything else goes into .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: build demo test soak fuzz lint bench reference

.venv/ready: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@

build: .venv/ready
	env -u CONDA_PREFIX VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --release --locked

demo: build
	$(BIN)/python examples/route_by_key.py

test: build
	cargo test --locked --workspace --exclude headrace-bindings
	$(BIN)/pytest

# The long runs. Each size can be set here or in the environment: make soak SOAK_FIRST_SEED=17 SOAK_SEEDS=1
SOAK_FIRST_SEED ?= 0
SOAK_SEEDS ?= 100000
SOAK_KILLS ?= 1000
SOAK_MINUTES ?= 20

soak: build
	SOAK_FIRST_SEED=$(SOAK_FIRST_SEED) SOAK_SEEDS=$(SOAK_SEEDS) \
		cargo test --locked -p headrace-engine --test simulation -- --nocapture
	SOAK_KILLS=$(SOAK_KILLS) $(BIN)/pytest tests/test_crashes.py -k round
	SOAK_MINUTES=$(SOAK_MINUTES) $(BIN)/python -u tests/soak.py

# Fuzzes each parser in turn, and needs a C++ compiler: make fuzz FUZZ_TARGETS="store otlp" FUZZ_SECONDS=600
# A target keeps its corpus, and any input that broke it, in its folder under $(FUZZ_DIR)/runs.
# The limit on address space makes a huge allocation fail even if it is never touched.
FUZZ_SECONDS ?= 60
FUZZ_DIR ?= $(CURDIR)/target/fuzz
FUZZER := $(FUZZ_DIR)/$$(rustc --print host-tuple)/debug/headrace-fuzz
FUZZ_TARGETS ?= $$($(FUZZER))
COVERAGE := $(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)

fuzz:
	RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module $(COVERAGE)" cargo build --locked \
		-p headrace-fuzz --features libfuzzer --target host-tuple --target-dir $(FUZZ_DIR)
	set -e; ulimit -v 3000000; for name in $(FUZZ_TARGETS); do \
		echo "Fuzzing $$name"; mkdir -p $(FUZZ_DIR)/runs/$$name; cd $(FUZZ_DIR)/runs/$$name; \
		FUZZ_TARGET=$$name $(FUZZER) corpus -max_total_time=$(FUZZ_SECONDS) -timeout=30 -verbosity=0 -print_final_stats=1; \
	done

lint: .venv/ready
	cargo fmt --check
	PYO3_PYTHON=$(BIN)/python cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Bytewax, one of the peers, has no build past Python 3.12.
BYTEWAX_PYTHON ?= python3.12

.venv/bytewax/ready: benchmarks/requirements.txt
	$(BYTEWAX_PYTHON) -m venv .venv/bytewax
	.venv/bytewax/bin/pip install --quiet -r benchmarks/requirements.txt "bytewax>=0.21.1"
	touch $@

bench: build .venv/bytewax/ready
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(JOBS)

# Rewrites the stubs and the reference docs that come from the components' declarations.
reference: build
	$(BIN)/python tools/reference.py
