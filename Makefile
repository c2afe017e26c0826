# ARGS goes to the program, as in: make bench ARGS="--workers 2"
BENCH = cargo run --release --quiet --bin tidewell-bench --

VENV = target/venv
NODE_TOOLS = tests/clients/node/node_modules/.bin

PYTHON_SOURCES = bench/python tests/clients/python

# `make dist BINARY=…` packs a binary that is built already.
RELEASE_BINARY = $(or $(CARGO_TARGET_DIR),target)/release/tidewell
BINARY = $(RELEASE_BINARY)
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DIST = tidewell-$(VERSION)-$(shell rustc --print host-tuple)

.PHONY: release demo run dist test lint clients browser venv fuzz bench $(RELEASE_BINARY)

# The server, and the benchmark that starts it.
release:
	cargo build --release --bin tidewell --bin tidewell-bench

$(RELEASE_BINARY):
	cargo build --release --locked --bin tidewell

demo: $(BINARY)
	$(BINARY) demo $(ARGS)

run: $(BINARY)
	$(BINARY) serve $(ARGS)

dist: $(BINARY)
	rm -rf target/dist
	mkdir -p target/dist/$(DIST)
	cp $(BINARY) target/dist/$(DIST)/tidewell
	cp -R README.md LICENSE-APACHE LICENSE-MIT docs target/dist/$(DIST)
	tar -C target/dist -czf target/dist/$(DIST).tar.gz $(DIST)
	rm -r target/dist/$(DIST)

test: clients browser
	tests/install-postgres.sh
	cargo test --workspace

lint: venv clients browser
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(VENV)/bin/ruff format --no-cache --check $(PYTHON_SOURCES)
	$(VENV)/bin/ruff check --no-cache $(PYTHON_SOURCES)
	$(VENV)/bin/mypy --strict --cache-dir $(VENV)/mypy-cache bench/python
	$(VENV)/bin/mypy --strict --cache-dir $(VENV)/mypy-clients-cache \
		--python-executable target/clients/venv/bin/python tests/clients/python
	npm --prefix tests/clients/node run --silent lint
	$(NODE_TOOLS)/eslint --max-warnings 0 --config tests/clients/node/eslint.config.js \
		server/src/http/console tests/console
	$(NODE_TOOLS)/tsc --project tests/console

# The drivers that the tests use. This also compiles the Java programs, and fails on any lint.
clients:
	tests/clients/install.sh

# Chromium and its driver, for the console's tests. They need the npm that `clients` installs.
browser: clients
	tests/console/install.sh

# DuckDB for the benchmarks, and the linters for Python.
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
