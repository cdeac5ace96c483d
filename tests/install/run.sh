#!/usr/bin/env bash
# Clones the last commit, runs `make demo`, `make install` and `make deb` there, moves the clone
# away, and runs a detector from each installation in an empty environment.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# shellcheck source=tests/install/checks.sh
. "$here/checks.sh"

passed=0
skipped=0
pass() {
    echo "ok: $*"
    passed=$((passed + 1))
}

unset LD_LIBRARY_PATH GST_PLUGIN_PATH CARGO_TARGET_DIR MAKEFLAGS SUDO_USER PREFIX DESTDIR INPUT
clone="$work/my clone"
prefix="$work/my prefix"
git clone --quiet "file://$(git -C "$here" rev-parse --show-toplevel)" "$clone"
cd "$work"

make -C "$clone" demo
finds person "$clone/out/astronaut-detected.jsonl"
finds cup "$clone/out/coffee-detected.jsonl"
cp "$clone/out/models/detr-resnet-50.onnx" detector.onnx
cp "$clone/out/pictures/chelsea.png" cat.png
cp cat.png "Tom's cat.PNG"
make -C "$clone" demo INPUT="$work/Tom's cat.PNG"
finds cat "$clone/out/Tom's cat-detected.jsonl"
pass "make demo"

for shell in bash dash; do
    # shellcheck disable=SC2016 # the inner shell expands it
    bare "$shell" -ec 'cd "$1"; . scripts/env.sh; cd; gst-inspect-1.0 rsinfer >/dev/null
        rsinfer check "$1/plugin-config/detr.txt"' "$shell" "$clone"
done
pass "scripts/env.sh"

make -C "$clone" install DESTDIR="$work/staged" PREFIX=/opt/video
[[ -x staged/opt/video/bin/rsinfer ]] || fail "DESTDIR holds no command"
touch staged/opt/video/bin/other
make -C "$clone" uninstall DESTDIR="$work/staged" PREFIX=/opt/video
left=$(find staged ! -type d -o -name rsinfer)
[[ $left == staged/opt/video/bin/other ]] || fail "make uninstall left: $left"
pass "DESTDIR and make uninstall"

make -C "$clone" install PREFIX="$prefix"
make -C "$clone" deb
cp "$clone"/out/rsinfer_*.deb rsinfer.deb
changed=$(git -C "$clone" status --porcelain)
[[ -z $changed ]] || fail "the build changed the checkout: $changed"
mv "$clone" moved

check_installation "$prefix" GST_PLUGIN_PATH="$prefix/lib/gstreamer-1.0"
pass "make install"

cp -r "$prefix/share/rsinfer" examples
examples/scripts/samples.sh
bare GST_PLUGIN_PATH="$prefix/lib/gstreamer-1.0" \
    "$work/examples/gst-launch-examples/detect-then-classify.sh" >breeds.jsonl
finds '\(Egyptian cat\|tabby\|tiger cat\)' breeds.jsonl
pass "the installed examples fetch their models"

dpkg-deb --extract rsinfer.deb unpacked
check_installation "$work/unpacked/usr" \
    GST_PLUGIN_PATH="$work/unpacked$(pkg-config --variable=pluginsdir gstreamer-1.0)"
pass "the package's files"

if unshare --mount true 2>/dev/null; then
    "$here/package.sh" "$work"
    pass "the package, installed by dpkg"
else
    echo "Skipped installing the package: that needs root and a mount namespace."
    skipped=1
fi
echo "install: $passed passed, 0 failed, $skipped skipped"
