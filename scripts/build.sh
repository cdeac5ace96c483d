#!/usr/bin/env bash
# Builds with the Cargo profile in $PROFILE, and links the results where env.sh and install.sh look.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

cargo build --locked --profile "${PROFILE:-release}"
built=$(cargo metadata --no-deps --format-version 1 |
    python3 -c 'import json, sys; print(json.load(sys.stdin)["target_directory"])')/$(profile_folder)

# GStreamer opens every library under GST_PLUGIN_PATH, so the plugin gets a folder to itself.
mkdir -p .deps/plugins .deps/bin
ln -sfr "$built/libgstrsinfer.so" .deps/plugins/libgstrsinfer.so
ln -sfr "$built/rsinfer" .deps/bin/rsinfer

# Made here because `sudo make install` has no cargo.
python3 tools/crate_licences.py >.deps/crate-licences.txt
