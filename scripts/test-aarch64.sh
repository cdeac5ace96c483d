#!/usr/bin/env bash
# Builds for aarch64, and runs the tests of inner parts and a real detector under qemu-user.
# shellcheck source=scripts/testing.sh
. "$(dirname "$0")/testing.sh"

TARGET=aarch64-unknown-linux-gnu
ROOT=$PWD/.deps/aarch64/root
PACKAGES=libgstreamer-plugins-base1.0-dev,libpango1.0-dev,gstreamer1.0-plugins-good,libstdc++-12-dev
PLUGINS='coreelements|playback|typefindfunctions|png|videoconvertscale|videofilter'
# The others compile or start programs, or need DeepStream's libraries, which are for x86-64.
TESTS=(
    values:: description:: stream::select:: stream::tiles:: inference::model::
    inference::preprocess::tests inference::runner:: decode::tests::{auto,clustering,frame,layouts,turned}
    deepstream::{layout,surface,transform,init_params} cuda::{egl,status}
)
# These are too slow when emulated, or need NVRTC or DeepStream.
SKIPPED=(compile nms_agrees_with_a_naive_one endless_tracks_ stream::attach::)

make_root() {
    say "Fetching Debian's libraries for arm64"
    mmdebstrap --quiet --variant=extract --architectures=arm64 --include="$PACKAGES" bookworm "$ROOT"
    # Links must lead to that root's files, not to this machine's.
    # shellcheck disable=SC2016 # the inner shell expands it
    find "$ROOT" -type l -lname '/*' -exec sh -c 'ln -sfnr "$0$(readlink "$1")" "$1"' "$ROOT" {} \;
    # Scanning every plugin takes long when emulated.
    find "$ROOT/usr/lib/aarch64-linux-gnu/gstreamer-1.0" -regextype egrep -name '*.so' \
        ! -regex ".*/libgst($PLUGINS)\\.so" -delete
    .deps/venv/bin/python -m pip install --quiet --no-deps --no-compile --only-binary :all: \
        --python-version 3.12 --platform manylinux_2_28_aarch64 --target "$ROOT/wheel" "$ONNXRUNTIME"
    mv "$ROOT"/wheel/onnxruntime/capi/libonnxruntime.so.* "$ROOT/usr/lib/libonnxruntime.so.1"
    describe_processor
}

# qemu would show ONNX Runtime this machine's processors, at which it crashes. This is one of Orin's.
describe_processor() {
    mkdir -p "$ROOT"/{proc,sys/devices/system/cpu}
    echo 0 | tee "$ROOT"/sys/devices/system/cpu/{possible,present} >/dev/null
    printf '%s\t: %s\n' processor 0 Features 'fp asimd' 'CPU implementer' 0x41 \
        'CPU architecture' 8 'CPU variant' 0x0 'CPU part' 0xd42 'CPU revision' 1 >"$ROOT/proc/cpuinfo"
}

[[ $(uname -m) != aarch64 ]] || die "on aarch64 itself, run make test"
scripts/setup.sh test
apt_install qemu-user g++-aarch64-linux-gnu mmdebstrap
rustup target add "$TARGET"
ONNXRUNTIME=$(<.deps/onnxruntime/.done)
once aarch64 "$ROOT $PACKAGES $ONNXRUNTIME" make_root

export PKG_CONFIG_SYSROOT_DIR=$ROOT PKG_CONFIG_ALLOW_CROSS=1
export PKG_CONFIG_LIBDIR=$ROOT/usr/lib/aarch64-linux-gnu/pkgconfig:$ROOT/usr/share/pkgconfig
export GST_PLUGIN_SYSTEM_PATH=$ROOT/usr/lib/aarch64-linux-gnu/gstreamer-1.0
export GST_REGISTRY=$ROOT/registry.bin GST_REGISTRY_FORK=no
unset GST_PLUGIN_PATH LD_LIBRARY_PATH
cross=(
    --target "$TARGET"
    --config "target.$TARGET.linker='aarch64-linux-gnu-gcc'"
    --config "target.$TARGET.rustflags=['-Clink-arg=--sysroot=$ROOT']"
    --config "target.$TARGET.runner=['qemu-aarch64', '-L', '$ROOT']"
    --config profile.dev.opt-level=0 --config profile.dev.debug=false
)

require_tests "${cross[@]}" --lib -- "${TESTS[@]}"
cargo test --locked "${cross[@]}" --lib -- "${TESTS[@]}" "${SKIPPED[@]/#/--skip=}"

# DETR takes minutes when emulated, so the reference data's small detector comes first.
scripts/samples.sh
model=(--model out/models/detr-resnet-50.onnx)
if [[ -n ${RSINFER_REFERENCE:-} ]]; then
    model=(--model "$RSINFER_REFERENCE/models/coco-rows.onnx" --bgr --decoder rows)
fi
found=$(cargo run --locked --quiet "${cross[@]}" -- run "${model[@]}" --timeout 0 out/pictures/astronaut.png)
echo "$found"
[[ $found == *person* || $found == *"class 0 "* ]] || die "the detector did not find the astronaut"
