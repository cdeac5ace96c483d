#!/usr/bin/env bash
# Packs the last build as out/rsinfer_VERSION_ARCHITECTURE.deb.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

have dpkg-deb || die "a package can only be made on Debian or Ubuntu"
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/debian/rsinfer

DESTDIR=$stage PREFIX=/usr scripts/install.sh
cat NOTICE LICENSE >"$stage/usr/share/doc/rsinfer/copyright"

# dpkg-shlibdeps insists on a source package around it.
printf 'Source: rsinfer\n\nPackage: rsinfer\nArchitecture: any\n' >"$work/debian/control"
mkdir "$stage/DEBIAN"
libraries=$(cd "$work" && env -u LD_LIBRARY_PATH \
    find debian/rsinfer \( -name '*.so*' -o -path '*/bin/*' \) -exec dpkg-shlibdeps --warnings=1 -O {} +)

version=$(cargo pkgid)
control=$(<packaging/control)
fill() { control=${control/"\${$1}"/"$2"}; }
fill Version "${version##*[#@]}"
fill Architecture "$(dpkg --print-architecture)"
fill Maintainer "${DEBFULLNAME:-Local build} <${DEBEMAIL:-root@localhost}>"
fill Size "$(du -sk "$stage" | cut -f1)"
fill Libraries "${libraries#*=}"
printf '%s\n' "$control" >"$stage/DEBIAN/control"
(cd "$stage" && find usr -type f -exec md5sum {} + >DEBIAN/md5sums)

mkdir -p out
dpkg-deb --root-owner-group --build "$stage" out
