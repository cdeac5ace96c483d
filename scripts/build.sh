#!/usr/bin/env bash
# Builds with the Cargo profile in $PROFILE, and links the results where env.sh points.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

profile=${PROFILE:-release}
cargo build --locked --profile "$profile"
built=$(target_folder)/${profile/#dev/debug}

# GStreamer opens every library under GST_PLUGIN_PATH, so the plugin gets a folder to itself.
mkdir -p .deps/plugins .deps/bin
ln -sfr "$built/libgstrsinfer.so" .deps/plugins/libgstrsinfer.so
ln -sfr "$built/rsinfer" .deps/bin/rsinfer
