#!/bin/sh
# Fuzzes each target that is named, or all of them, for FUZZ_SECONDS each.
#
# The corpus grows in target/fuzzing/TARGET/corpus, and an input that fails is left beside it.
# FUZZ_ARGS goes to libFuzzer.
set -eu
cd "$(dirname "$0")/../.."

# Naming the platform keeps the instrumentation out of build scripts.
host=$(rustc --print host-tuple)
cargo build --config tests/fuzz/instrument.toml --profile fuzz --target "$host" \
    --package tidewell-fuzz --features libfuzzer

[ $# -gt 0 ] || set -- wire copy values store
for target; do
    folder=target/fuzzing/$target
    mkdir -p "$folder/corpus"
    TIDEWELL_FUZZ_TARGET=$target TIDEWELL_FUZZ_CORPUS=$folder/corpus \
        "target/$host/fuzz/tidewell-fuzz" -max_total_time="${FUZZ_SECONDS:-300}" -timeout=20 \
        -entropic_scale_per_exec_time=1 \
        -dict=tests/fuzz/words.dict -print_final_stats=1 -artifact_prefix="$folder/" \
        ${FUZZ_ARGS:-} "$folder/corpus"
done
