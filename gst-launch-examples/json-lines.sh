#!/bin/sh
# Prints a line of JSON for each frame of a picture or video, with a YAML config.
# Usage: json-lines.sh [FILE]
# Needs `make samples` and `. scripts/env.sh`.
set -eu
root=$(dirname "$0")/..

gst-launch-1.0 -q filesrc location="${1:-$root/out/pictures/coffee.png}" ! decodebin ! videoconvert \
    ! rsinfer config-file-path="$root/plugin-config/detr.yml" results-file=/dev/stdout ! fakesink
