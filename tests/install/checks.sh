# shellcheck shell=bash
# What an installation must do. $work holds detector.onnx and cat.png.
: "${work:?}"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# bare [NAME=VALUE...] COMMAND...: as a new user would run it, from an empty folder.
bare() {
    local home
    home=$(mktemp -d -p "$work")
    env -i -C "$home" HOME="$home" PATH=/usr/bin:/bin "$@"
}

# finds LABEL FILE
finds() {
    grep -q "\"label\": *\"$1\"" "$2" || fail "no $1 in $2: $(cat "$2")"
}

# check_installation PREFIX [NAME=VALUE...]
check_installation() {
    local prefix=$1 results
    shift
    results=$(mktemp -d -p "$work")

    bare "$prefix/bin/rsinfer" run --model "$work/detector.onnx" "$work/cat.png" \
        --json "$results/command.jsonl" --output "$results/drawn.png"
    finds cat "$results/command.jsonl"
    [[ -s $results/drawn.png ]] || fail "the command drew no picture"

    # The plugin must find the installed command, which is its worker.
    bare "$@" gst-launch-1.0 -q filesrc location="$work/cat.png" ! pngdec ! videoconvert \
        ! rsinfer model="$work/detector.onnx" isolation=process \
        results-file="$results/isolated.jsonl" ! fakesink
    finds cat "$results/isolated.jsonl"

    # The installed examples are meant to be copied, and given their models.
    cp -r "$prefix/share/rsinfer" "$results/examples"
    mkdir -p "$results/examples/out/models"
    ln -s "$work/detector.onnx" "$results/examples/out/models/detr-resnet-50.onnx"
    bare "$@" "$results/examples/gst-launch-examples/json-lines.sh" "$work/cat.png" \
        >"$results/element.jsonl"
    finds cat "$results/element.jsonl"

    # shellcheck disable=SC2046 # pkg-config prints several words
    cc -fsyntax-only -Wall -Werror -I "$prefix/include" $(pkg-config --cflags gstreamer-1.0) \
        -x c - <<<'#include <rsinfer.h>'
    local file
    for file in LICENSE NOTICE crate-licences.txt onnxruntime-{licence,notices}.txt; do
        [[ -s $prefix/share/doc/rsinfer/$file ]] || fail "$file is not installed"
    done
}
