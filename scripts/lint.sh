#!/usr/bin/env bash
# Checks the format and runs the linters of every language here, and checks the layers.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

scripts/setup.sh lint
files '*.sh' .ci/run | xargs -0 shellcheck --external-sources
.deps/venv/bin/ruff format --check
.deps/venv/bin/ruff check
files '*.py' '*.pyi' ':!tools/peers' ':!tests/fleet' ':!tests/package' | xargs -0 .deps/venv/bin/mypy
.deps/venv/bin/python tools/check_layers_test.py
.deps/venv/bin/python tools/check_layers.py
cargo fmt --check
cargo clippy --locked --all-targets -- -D warnings
cargo clippy --locked --all-targets --features python -- -D warnings
