# ARGS goes to the program, as in: make bench ARGS="--workers 2"
BENCH = cargo run --release --quiet --bin tidewell-bench --

VENV = target/venv

.PHONY: release demo run test lint venv fuzz bench

# The server, and the benchmark that starts it.
release:
	cargo build --release --bin tidewell --bin tidewell-bench

demo: release
	$(BENCH) demo $(ARGS)

run: release
	cargo run --release --quiet --bin tidewell -- serve $(ARGS)

test:
	tests/install-postgres.sh
	cargo test --workspace

lint: venv
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(VENV)/bin/ruff format --no-cache --check bench/python
	$(VENV)/bin/ruff check --no-cache bench/python
	$(VENV)/bin/mypy --strict --cache-dir $(VENV)/mypy-cache bench/python

# DuckDB for the benchmarks, and the linters of the script that drives it.
venv: $(VENV)/installed

$(VENV)/installed: bench/python/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@

fuzz:
	tests/fuzz/run.sh $(ARGS)

bench: release
	$(BENCH) cc $(ARGS)
	$(BENCH) reach $(ARGS)
	$(BENCH) paths $(ARGS)
