#!/usr/bin/env bash
# Copies the last build to $DESTDIR$PREFIX. With `remove`, removes it from there.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

prefix=${PREFIX:-/usr/local}
prefix=${prefix/#\~\//$HOME/}
[[ $prefix == /* ]] || die "PREFIX=$prefix is not an absolute path"
prefix=$(realpath -ms "$prefix")
root=${DESTDIR:-}$prefix

if [[ $prefix == "$(pkg-config --variable=prefix gstreamer-1.0)" ]]; then
    plugins=$(pkg-config --variable=pluginsdir gstreamer-1.0)
    is_searched=true
else
    plugins=$prefix/lib/gstreamer-1.0
    is_searched=false
fi

# put FILE DESTINATION, which keeps only whether the file is executable.
put() {
    local mode=644
    [[ ! -x $1 || $1 == *.so* ]] || mode=755
    install -D -m "$mode" "$1" "$2"
}

remove() { rm -f "$2"; }

# Calls `$1 FILE DESTINATION` for everything that an installation holds.
each_file() {
    local file
    "$1" .deps/plugins/libgstrsinfer.so "${DESTDIR:-}$plugins/libgstrsinfer.so"
    "$1" .deps/bin/rsinfer "$root/bin/rsinfer"
    "$1" .deps/onnxruntime/libonnxruntime.so.1 "$root/lib/rsinfer/libonnxruntime.so.1"
    "$1" include/rsinfer.h "$root/include/rsinfer.h"
    for file in LICENSE NOTICE README.md CHANGELOG.md docs/*.*; do
        "$1" "$file" "$root/share/doc/rsinfer/$file"
    done
    "$1" .deps/crate-licences.txt "$root/share/doc/rsinfer/crate-licences.txt"
    "$1" .deps/onnxruntime/LICENSE "$root/share/doc/rsinfer/onnxruntime-licence.txt"
    "$1" .deps/onnxruntime/ThirdPartyNotices.txt "$root/share/doc/rsinfer/onnxruntime-notices.txt"
    # The examples, and what fetches their models.
    for file in plugin-config/*.{txt,yml} gst-launch-examples/*.sh examples/*/*.py \
        scripts/{common.sh,samples.sh,requirements/models.txt} packaging/rsinfer-watch.service \
        tools/{hub_model,detr,resnet,onnx_graph}.py; do
        "$1" "$file" "$root/share/rsinfer/$file"
    done
}

shopt -s nullglob
if [[ ${1:-} == remove ]]; then
    each_file remove
    for folder in "$root"/{lib,share,share/doc}/rsinfer; do
        [[ ! -d $folder ]] || find "$folder" -type d -empty -delete
    done
    exit
fi

[[ $(realpath -qe .deps/bin/rsinfer) == */"$(profile_folder)"/rsinfer ]] ||
    die "there is no ${PROFILE:-release} build. Run 'make setup' first, without sudo."
each_file put
if [[ -z ${DESTDIR:-} ]]; then
    say "Installed in $prefix"
    $is_searched || say "For GStreamer to find the element: export GST_PLUGIN_PATH=$(printf %q "$plugins")"
fi
