#!/bin/sh
# Finds animals, then prints the breed of each as JSON.
# Usage: detect-then-classify.sh [FILE]
# Needs `make samples` and `. scripts/env.sh`.
set -eu
root=$(dirname "$0")/..

gst-launch-1.0 -q filesrc location="${1:-$root/out/pictures/chelsea.png}" ! decodebin ! videoconvert \
    ! rsinfer config-file-path="$root/plugin-config/detr.txt" \
    ! rsinfer config-file-path="$root/plugin-config/resnet18-animals.txt" results-file=/dev/stdout \
    ! fakesink
