#!/usr/bin/env bash
# Tests `rsinfer watch` and the Helm chart with real servers, which the tests start on loopback.
# Arguments go to unittest, as in -k broker.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

SERVERS=(mediamtx etcd kubernetes-server kubernetes-client kubernetes-helm)

have micromamba || die "these tests take mediamtx and Kubernetes from conda-forge. Install micromamba."
scripts/setup.sh test
apt_install gstreamer1.0-rtsp mosquitto mosquitto-clients prometheus openssl systemd
once fleet "$PWD ${SERVERS[*]}" micromamba create --quiet --yes --prefix "$PWD/.deps/fleet/env" \
    --channel conda-forge "${SERVERS[@]}"
cargo build --locked --bin rsinfer
. scripts/env.sh
PATH=${CARGO_TARGET_DIR:-$PWD/target}/debug:$PATH:/usr/sbin:$PWD/.deps/fleet/env/bin PYTHONPATH=tools \
    .deps/venv/bin/python -m unittest discover -v -t tests -s tests/fleet "$@"
