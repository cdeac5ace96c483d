#!/usr/bin/env bash
# Builds the wheel from the last commit as pip would for a user, or takes the one in $WHEEL, and
# tests it in virtual environments outside the checkout. Arguments go to unittest, as in -k probe.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

scripts/setup.sh test
apt_install procps
scripts/samples.sh
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT

if [[ -z ${WHEEL:-} ]]; then
    say "Building the wheel"
    # Full optimisation would take twice as long.
    export CARGO_TARGET_DIR=$PWD/target/test-wheel CARGO_PROFILE_RELEASE_OPT_LEVEL=1
    .deps/venv/bin/python -m pip wheel --quiet --no-deps \
        --no-cache-dir --wheel-dir "$place" "git+file://$PWD"
    WHEEL=$(echo "$place"/*.whl)
fi

python3 -m venv "$place/clean"
"$place/clean/bin/pip" install --quiet "$WHEEL"
# PyGObject belongs to the system's Python.
/usr/bin/python3 -m venv --system-site-packages "$place/full"
"$place/full/bin/pip" install --quiet "$WHEEL" -r scripts/requirements/python.txt

# For the tests with a batch meta.
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/.deps/deepstream:/opt/nvidia/deepstream/deepstream/lib
env -u GST_PLUGIN_PATH CLEAN_VENV="$place/clean" PATH="$place/full/bin:$PATH" PYTHONPATH="$PWD/tools" \
    python -m unittest discover -v -t tests -s tests/package "$@"
