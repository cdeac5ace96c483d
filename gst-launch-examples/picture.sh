#!/bin/sh
# Draws boxes on a picture, with no config file.
# Usage: picture.sh [PICTURE [OUTPUT.png]]
# Needs `make samples` and `. scripts/env.sh`.
set -eu
root=$(dirname "$0")/..

gst-launch-1.0 -q filesrc location="${1:-$root/out/pictures/coffee.png}" ! decodebin ! videoconvert \
    ! rsinfer model="$root/out/models/detr-resnet-50.onnx" ! rsinferoverlay \
    ! videoconvert ! pngenc ! filesink location="${2:-$root/out/picture.png}"
