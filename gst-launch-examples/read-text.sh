#!/bin/sh
# Finds the lines of text in a picture, reads each, and prints them as JSON.
# Usage: read-text.sh [PICTURE [OUTPUT.png]]
# Needs `make samples` and `. scripts/env.sh`.
set -eu
root=$(dirname "$0")/..

gst-launch-1.0 -q filesrc location="${1:-$root/out/pictures/page.png}" ! decodebin ! videoconvert \
    ! rsinfer config-file-path="$root/plugin-config/text-finder.txt" \
    ! rsinfer config-file-path="$root/plugin-config/text-reader.txt" results-file=/dev/stdout \
    ! rsinferoverlay labels=false confidences=false \
    ! videoconvert ! pngenc ! filesink location="${2:-$root/out/read-text.png}"
