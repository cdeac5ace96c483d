#!/bin/sh
# Finds the lines of text in a picture, reads each, prints them as JSON, and draws them.
# Usage: read-text.sh FINDER.onnx READER.onnx [PICTURE [OUTPUT.png]]
# The models are PaddleOCR's for detection and recognition: see docs/text.md.
# Needs `make samples` and `. scripts/env.sh`.
set -eu
root=$(dirname "$0")/..
finder=${1:?name the model that finds text}
reader=${2:?name the model that reads it}

# The finder has RapidOCR's settings, and takes any size whose sides are multiples of 32.
# The reader squeezes a line that is over 20 times as wide as it is high.
gst-launch-1.0 -q filesrc location="${3:-$root/out/pictures/page.png}" ! decodebin ! videoconvert \
    ! rsinfer model="$finder" unique-id=1 decoder=db-text size=1472x736 threshold=0.6 \
    mean=0.5,0.5,0.5 std=0.5,0.5,0.5 keys=text-unclip-ratio=1.6 \
    ! rsinfer model="$reader" unique-id=2 decoder=ctc size=960x48 threshold=0.5 \
    process-mode=secondary batch-size=8 results-file=/dev/stdout \
    ! rsinferoverlay labels=false confidences=false \
    ! videoconvert ! pngenc ! filesink location="${4:-$root/out/read-text.png}"
