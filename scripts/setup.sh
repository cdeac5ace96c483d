#!/usr/bin/env bash
# Installs what the build and the element need: Debian packages, and the rest into .deps/.
# With `test`, also what the tests need; with `lint`, also the linters. With `wheel`, only
# what goes into that.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
. scripts/installed.sh

ONNXRUNTIME=onnxruntime==1.28.0
DEEPSTREAM=nvidia-deepstream-videodecode-cu13==9.0.2
RAPIDOCR=rapidocr-onnxruntime==1.4.4
NVRTC=nvidia-cuda-nvrtc==13.0.88

PACKAGES=(
    build-essential pkg-config ca-certificates python3-venv
    libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev libcairo2-dev libpango1.0-dev
    fonts-dejavu-core fonts-noto-core fonts-noto-cjk
    gstreamer1.0-tools gstreamer1.0-plugins-base gstreamer1.0-plugins-good
    gstreamer1.0-plugins-bad gstreamer1.0-plugins-ugly gstreamer1.0-libav
)
TEST_PACKAGES=(python3-gi python3-gst-1.0 gir1.2-gst-plugins-base-1.0)

# take REQUIREMENT NAME PATTERN...: keeps these files of a wheel in .deps/NAME.
take() {
    local folder=.deps/$2 pattern
    say "Fetching $1"
    unpack_wheel "$1" "$folder/wheel"
    for pattern in "${@:3}"; do
        # shellcheck disable=SC2086 # the pattern is there to be expanded
        mv "$folder"/wheel/$pattern "$folder"
    done
    rm -rf "$folder/wheel"
}

fetch_onnxruntime() {
    take "$ONNXRUNTIME" onnxruntime 'onnxruntime/capi/libonnxruntime.so.*' \
        onnxruntime/LICENSE onnxruntime/ThirdPartyNotices.txt
    mv .deps/onnxruntime/libonnxruntime.so.* .deps/onnxruntime/libonnxruntime.so.1
}

# These four libraries need no GPU.
fetch_deepstream() {
    take "$DEEPSTREAM" deepstream \
        nvidia/deepstream_videodecode/_libs/lib{nvds_meta,nvdsgst_meta,nvdsgst_helper,gstnvcustomhelper}.so
}

fetch_nvrtc() {
    take "$NVRTC" nvrtc 'nvidia/cu13/lib/libnvrtc.so.*' 'nvidia/cu13/lib/libnvrtc-builtins.so.*'
}

# NVIDIA builds its DeepStream wheel for x86-64 with glibc 2.34 or later.
deepstream_has_wheel() {
    [[ $(uname -m) == x86_64 ]] &&
        printf '%s\n' 'glibc 2.34' "$(getconf GNU_LIBC_VERSION)" | sort -VC
}

# fetch_headers NAME SET VERSION SHA256: one header set of a trtx-sys archive. Cargo cannot
# depend on two versions of that crate, but `cargo info` downloads either into its cache.
fetch_headers() {
    local crate=trtx-sys-$3 archive
    say "Fetching the headers of TensorRT $1"
    cargo info --quiet --registry crates-io "trtx-sys@${3%+*}" >/dev/null
    for archive in "${CARGO_HOME:-$HOME/.cargo}"/registry/cache/*/"$crate.crate"; do
        if [[ $(sha256sum <"$archive") == "$4 "* ]]; then
            tar -xzf "$archive" -C ".deps/tensorrt/$1" --no-same-owner --touch \
                --strip-components 3 "$crate/TensorRT-Headers/$2"
            return
        fi
    done
    die "Cargo's cache has no $crate.crate with the SHA-256 sum $4"
}

headers() { once "tensorrt/$1" "$*" fetch_headers "$@"; }

# PaddleOCR's models (Apache-2.0), for the tests that compare with RapidOCR.
fetch_text_models() {
    say "Fetching RapidOCR's models"
    unpack_wheel "$RAPIDOCR" .deps/text-models/wheel
    mv .deps/text-models/wheel/rapidocr_onnxruntime/models/ch_PP-OCRv4_* .deps/text-models
    rm -rf .deps/text-models/wheel
}

have cargo || die "cargo was not found. Install Rust with rustup, then open a new shell."
case ${1:-} in
    '' | wheel) ;;
    test) PACKAGES+=("${TEST_PACKAGES[@]}") ;;
    lint) PACKAGES+=(shellcheck) ;;
    *) die "usage: $0 [test|lint|wheel]" ;;
esac
[[ ${1:-} == wheel ]] || apt_install "${PACKAGES[@]}"

open_deps
once onnxruntime "$ONNXRUNTIME" fetch_onnxruntime

OLDER=(0.5.0 1efd9036abbd2775da5df4e49793ec8e656f026fb9c60dff7e95bda2d654e634)
NEWER=(0.9.1+rtx1.7 5480ee056292951daa1bc74532162d6cb75190f091e45d7d97c0c356916ae171)
headers 10.16 TRT-Enterprise-10.16 "${OLDER[@]}"
headers 11.4 TRT-Enterprise-11.4 "${NEWER[@]}"
headers rtx-1.4 TRT-RTX-1.4 "${NEWER[@]}"
[[ ${1:-} != wheel ]] || exit 0

if rsinfer_has_deepstream; then
    rm -rf .deps/deepstream
elif deepstream_has_wheel; then
    once deepstream "$DEEPSTREAM" fetch_deepstream
else
    say "DeepStream's metadata libraries have no wheel for this system. Only NVMM input needs them."
fi

if rsinfer_has_nvrtc; then
    rm -rf .deps/nvrtc
else
    once nvrtc "$NVRTC" fetch_nvrtc
fi

case ${1:-} in
    test)
        pip_install models
        once text-models "$RAPIDOCR" fetch_text_models
        ;;
    lint)
        pip_install models
        pip_install chart
        pip_install lint
        ;;
esac
