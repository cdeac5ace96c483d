#!/bin/sh
# Draws boxes on a video, with a config file.
# Usage: video.sh VIDEO [OUTPUT.webm]
# Needs `make samples` and `. scripts/env.sh`.
set -eu
root=$(dirname "$0")/..

gst-launch-1.0 -q -e filesrc location="${1:?name a video}" ! decodebin ! videoconvert \
    ! rsinfer config-file-path="$root/plugin-config/detr.txt" ! rsinferoverlay \
    ! videoconvert ! vp8enc deadline=1 target-bitrate=4000000 ! webmmux \
    ! filesink location="${2:-$root/out/video.webm}"
