#!/usr/bin/env bash
# Runs the benchmark with the detector in $DETECTOR. Arguments go to the benchmark.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

detector=${DETECTOR:-}
detector=${detector/#\~\//$HOME/}
[[ -f $detector ]] || die "name the detector's file: make bench DETECTOR=file.onnx"

scripts/setup.sh test
. scripts/env.sh
.deps/venv/bin/python tools/bench_models.py out/bench
cargo bench --locked --bench workloads -- --models out/bench --detector "$detector" "$@"
