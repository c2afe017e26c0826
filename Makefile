# ARGS goes to the program, as in: make bench ARGS="--workers 2"
BENCH = cargo run --release --quiet --bin tidewell-bench --

.PHONY: release demo run test lint fuzz bench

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

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings

fuzz:
	tests/fuzz/run.sh $(ARGS)

bench: release
	$(BENCH) cc $(ARGS)
	$(BENCH) reach $(ARGS)
	$(BENCH) paths $(ARGS)
