#!/usr/bin/env bash
# Builds the Python package into out/wheel/.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

scripts/setup.sh
rm -rf out/wheel
.deps/venv/bin/python -m pip wheel --no-deps --wheel-dir out/wheel .
