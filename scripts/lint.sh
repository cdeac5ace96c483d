#!/usr/bin/env bash
# Checks the format and runs the linters of every language here.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

scripts/setup.sh lint
files '*.sh' .ci/run | xargs -0 shellcheck --external-sources
.deps/venv/bin/ruff format --check
.deps/venv/bin/ruff check
files '*.py' | xargs -0 .deps/venv/bin/mypy
cargo fmt --check
cargo clippy --locked --all-targets -- -D warnings
