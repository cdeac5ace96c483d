#!/usr/bin/env bash
# Runs one suite: cpu, gpu or soak. A test that cannot run everywhere is
# ignored by default, and its name starts with what it needs.
# shellcheck source=scripts/testing.sh
. "$(dirname "$0")/testing.sh"

CARGO_TEST=(cargo test --locked --no-fail-fast)

has_reference() {
    if [[ -z ${RSINFER_REFERENCE:-} ]]; then
        say "Skipped the $1 tests: RSINFER_REFERENCE names no folder of reference data."
        return 1
    fi
    [[ -d $RSINFER_REFERENCE ]] || die "RSINFER_REFERENCE=$RSINFER_REFERENCE is not a folder"
}

suite_cpu() {
    scripts/samples.sh
    "${CARGO_TEST[@]}"
    if has_reference 'reference_*'; then
        require_tests "${PROGRAMS[@]}" -- reference_
        "${CARGO_TEST[@]}" "${PROGRAMS[@]}" -- --ignored reference_ --skip gpu_
    fi
}

suite_gpu() {
    local options=(--ignored --test-threads=1 gpu_ --skip soak_) sanitizer report
    local kernels=(preprocess::tests::gpu::gpu_ decode::tests::device::gpu_)
    report=$(cargo run --quiet --locked -- doctor)
    echo "$report"
    [[ $report == *"will run on the GPU"* ]] || die "these tests need a GPU, TensorRT and NVRTC"
    # TensorRT-RTX has a name of its own, and gives 0 here.
    local major=0 pattern=$'\nTensorRT +TensorRT ([0-9]+)'
    [[ ! $report =~ $pattern ]] || major=${BASH_REMATCH[1]}
    if ((major < 8 || major > 10)); then
        say "Skipped the gpu_weak_* tests: they need TensorRT 8.5 to 10."
        options+=(--skip gpu_weak_)
    fi
    if ((major != 8)); then
        say "Skipped the gpu_trt8_* tests: they need TensorRT 8."
        options+=(--skip gpu_trt8_)
    fi
    has_reference 'gpu_reference_*' || options+=(--skip gpu_reference_)
    require_tests "${PROGRAMS[@]}" -- gpu_weak_ gpu_trt8_ gpu_reference_ soak_ "${kernels[@]}"
    "${CARGO_TEST[@]}" "${PROGRAMS[@]}" -- "${options[@]}"

    if ! sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer); then
        say "Skipped the kernels' memory check: compute-sanitizer is not installed."
        return
    fi
    "${CARGO_TEST[@]}" --lib \
        --config "target.'cfg(unix)'.runner=['$sanitizer', '--error-exitcode', '1']" \
        -- --ignored --test-threads=1 "${kernels[@]}"
}

suite_soak() {
    local options=(--ignored --test-threads=1 --nocapture soak_)
    if ! nvidia-smi -L &>/dev/null && [[ ! -e /etc/nv_tegra_release ]]; then
        say "Skipped the soak on the GPU: there is none."
        options+=(--skip gpu_)
    fi
    require_tests --release "${PROGRAMS[@]}" -- soak_cpu_ soak_gpu_
    cargo test --locked --release "${PROGRAMS[@]}" -- "${options[@]}"
}

declare -F "suite_${1:-}" >/dev/null || die "usage: $0 cpu|gpu|soak"
scripts/setup.sh test
enter_test_environment
"suite_$1"
