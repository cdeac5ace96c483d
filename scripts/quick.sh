#!/usr/bin/env bash
# The tests for the edit-and-test loop: those with $FILTER in their names, or else the fast ones.
# shellcheck source=scripts/testing.sh
. "$(dirname "$0")/testing.sh"

# The other crates stay as `make test` builds them. Ours builds fastest without optimisation.
BUILD=(--config profile.dev.package.rsinfer.opt-level=0)
# These compile CUDA kernels, start many processes, or take seconds.
SLOW=(
    every_kernel_compiles the_variants_compile have_a_device_stage
    a_reader_that_is_absent_or_stuck nms_agrees_with_a_naive_one endless_tracks_ registrations_neither_
    element::process:: element::isolation:: element::live:: element::sequences:: the_exit_waits_
)

run() { cargo test --locked --quiet "${BUILD[@]}" "$@"; }

scripts/setup.sh test
enter_test_environment

if [[ -n ${FILTER:-} ]]; then
    read -ra filters <<<"$FILTER"
    require_tests "${BUILD[@]}" "${PROGRAMS[@]}" -- "${filters[@]}"
    run "${PROGRAMS[@]}" -- "${filters[@]}"
else
    require_tests "${BUILD[@]}" "${PROGRAMS[@]}" -- "${SLOW[@]}" element::properties::
    skips=("${SLOW[@]/#/--skip=}")
    run --lib -- "${skips[@]}"
    run --test users -- element:: "${skips[@]}"
fi
