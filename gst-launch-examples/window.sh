#!/bin/sh
# Shows a file or a camera's stream with its boxes. Frames are shown when they are ready.
# Usage: window.sh URI [SINK]
# Needs `make samples` and `. scripts/env.sh`.
set -eu
root=$(dirname "$0")/..

gst-launch-1.0 -q uridecodebin uri="${1:?name a URI, such as file:///videos/street.mp4}" \
    ! rsinfer model="$root/out/models/detr-resnet-50.onnx" ! rsinferoverlay \
    ! videoconvert ! "${2:-autovideosink}" sync=false
