#!/usr/bin/env bash
# package.sh WORK: installs WORK/rsinfer.deb with dpkg, runs it and removes it.
# Overlays in a mount namespace of its own take every change, so the machine keeps none.
set -euo pipefail
work=$1
# shellcheck source=tests/install/checks.sh
. "$(dirname "$0")/checks.sh"

[[ ${2:-} == inside ]] || exec unshare --mount "$0" "$work" inside

mkdir "$work/layers"
mount -t tmpfs tmpfs "$work/layers"
for folder in /usr /var/lib/dpkg; do
    layer=$work/layers/${folder##*/}
    mkdir "$layer"{,.work}
    mount -t overlay -o "lowerdir=$folder,upperdir=$layer,workdir=$layer.work" overlay "$folder"
done

# Container images tell dpkg to leave out documents.
dpkg --log=/dev/null --no-triggers --path-include='/usr/share/doc/rsinfer/*' -i "$work/rsinfer.deb"
check_installation /usr
dpkg --log=/dev/null --no-triggers --remove rsinfer
if bare gst-inspect-1.0 rsinfer >/dev/null; then
    fail "the element outlived its package"
fi
