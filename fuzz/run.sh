#!/usr/bin/env bash
# Fuzzes each target, or those named, for SECONDS: fuzz/run.sh SECONDS [TARGET...]
# Needs a nightly toolchain and `cargo install cargo-fuzz`. Findings land in fuzz/artifacts/.
set -euo pipefail
cd "$(dirname "$0")"

seconds=${1:?usage: fuzz/run.sh SECONDS [TARGET...]}
shift
targets=("$@")
[ $# -gt 0 ] || mapfile -t targets < <(cargo +nightly fuzz list)

for target in "${targets[@]}"; do
    mkdir -p "corpus/$target"
    [ ! -d "seeds/$target" ] || cp "seeds/$target"/* "corpus/$target"
    cargo +nightly fuzz run --codegen-units 16 "$target" -- -max_total_time="$seconds" -timeout=10
done
