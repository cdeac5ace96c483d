#!/usr/bin/env bash
# Runs the metadata tests, and the gst128_* ones, on conda-forge's GStreamer 1.28. They are built
# against the system's GStreamer, as the plugin is, and only loaded with the newer one.
# shellcheck source=scripts/testing.sh
. "$(dirname "$0")/testing.sh"

PACKAGES=(gstreamer=1.28 gst-plugins-{base,good,bad}"=1.28" gst-python=1.28 pygobject)
NEWER=$PWD/.deps/gst128/env
FILTERS=(gst128_ attach::tests:: python_reader)

install_gstreamer() {
    have micromamba || die "micromamba was not found. It installs GStreamer 1.28 from conda-forge."
    say "Installing GStreamer 1.28"
    micromamba create --quiet --yes --prefix "$NEWER" --channel conda-forge "${PACKAGES[@]}"
}

scripts/setup.sh test
once gst128 "$NEWER ${PACKAGES[*]}" install_gstreamer
enter_test_environment

# Cargo must not see these variables: it would build everything again for the newer libraries.
runner=$(printf "'%s', " env \
    "LD_LIBRARY_PATH=$NEWER/lib:$LD_LIBRARY_PATH" \
    "PKG_CONFIG_PATH=$NEWER/lib/pkgconfig" \
    "GST_REGISTRY=$NEWER/registry.bin" \
    "PYTHON=$NEWER/bin/python3")
require_tests "${PROGRAMS[@]}" -- "${FILTERS[@]}"
cargo test --locked "${PROGRAMS[@]}" --config "target.'cfg(unix)'.runner=[$runner]" \
    -- --include-ignored --skip gpu_ "${FILTERS[@]}"
