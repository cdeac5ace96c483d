#!/usr/bin/env bash
# For the wheel's build: fills the folder $1 with the plugin, the command and ONNX Runtime.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

prefix=$1
pkg-config --exists gstreamer-video-1.0 pangocairo ||
    die "the build needs: sudo apt install build-essential pkg-config python3-venv" \
        "libgstreamer-plugins-base1.0-dev libpango1.0-dev"
scripts/setup.sh wheel
cargo build --locked --release
built=$CARGO_TARGET_DIR/release

install -Ds "$built/libgstrsinfer.so" "$prefix/lib/gstreamer-1.0/libgstrsinfer.so"
install -Ds "$built/rsinfer" "$prefix/bin/rsinfer"
install -Dt "$prefix/lib/rsinfer" .deps/onnxruntime/libonnxruntime.so.1
notices=$prefix/share/doc/rsinfer
install -Dm644 .deps/onnxruntime/LICENSE "$notices/onnxruntime-licence.txt"
install -m644 .deps/onnxruntime/ThirdPartyNotices.txt "$notices/onnxruntime-notices.txt"
python3 tools/crate_licences.py --all-features >"$notices/crate-licences.txt"
