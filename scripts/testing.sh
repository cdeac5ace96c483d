# shellcheck shell=bash
# Helpers for the scripts that run tests. Sourcing this moves to the repository's root.
# shellcheck source=scripts/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# The two test programs: that of the inner parts in src/, and tests/users.
# shellcheck disable=SC2034 # the scripts use it
PROGRAMS=(--lib --test users)

# Lets the tests find the libraries in .deps/.
enter_test_environment() {
    . scripts/env.sh
    # Tests load the plugin that they were built with, never the last release build.
    unset GST_PLUGIN_PATH
}

# require_tests CARGO_OPTION... -- FILTER...: fails unless each filter matches a test's name.
# Cargo would pass with no test run, and so hide a test that was moved or renamed.
require_tests() {
    local options=() names filter
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    names=$(cargo test --locked "${options[@]}" -- --list --format terse | sed 's/: test$//')
    for filter in "${@:2}"; do
        [[ $names == *"$filter"* ]] || die "no test's name holds '$filter'"
    done
}
