#!/usr/bin/env bash
# Runs the benchmarks with the detector in $DETECTOR. Arguments go to the one on the GPU.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

detector=${DETECTOR:-}
detector=${detector/#\~\//$HOME/}
[[ -f $detector ]] || die "name the detector's file: make bench DETECTOR=file.onnx"

scripts/setup.sh test
. scripts/env.sh
.deps/venv/bin/python tools/bench_models.py out/bench
cargo bench --locked --bench cpu -- --models out/bench --detector "$detector"

if [[ $(cargo run --quiet --locked --release -- doctor) != *"will run on the GPU"* ]]; then
    say "Skipped the workloads: they need a GPU, TensorRT and NVRTC. See rsinfer doctor."
    exit
fi
(open_deps && pip_install chart)
cargo bench --locked --bench workloads -- --models out/bench --detector "$detector" "$@"
.deps/venv/bin/python tools/bench_chart.py out/bench/results.json out/bench/chart.svg
