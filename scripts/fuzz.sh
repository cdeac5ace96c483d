#!/usr/bin/env bash
# Runs each fuzz target, or those in $FUZZ_TARGETS, for $FUZZ_SECONDS.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

scripts/setup.sh
if ! have cargo-fuzz; then
    once cargo-fuzz 0.13.2 cargo install --locked --root .deps/cargo-fuzz cargo-fuzz@0.13.2
    PATH=$PWD/.deps/cargo-fuzz/bin:$PATH
fi

options=(--codegen-units 16)
if [[ $(rustup toolchain list 2>/dev/null) =~ nightly[^[:space:]]* ]]; then
    export RUSTUP_TOOLCHAIN=${BASH_REMATCH[0]}
else
    say "Fuzzing without AddressSanitizer, which needs a nightly toolchain."
    options+=(--sanitizer none)
fi

for target in ${FUZZ_TARGETS:-$(cargo fuzz list)}; do
    say "Fuzzing $target"
    cargo fuzz run "${options[@]}" "$target" -- -max_total_time="${FUZZ_SECONDS:-600}" -timeout=10
done
