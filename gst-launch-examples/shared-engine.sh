#!/bin/sh
# Two streams share one copy of the model and are batched together, without DeepStream.
# Usage: shared-engine.sh [FILE FILE [OUTPUT_FOLDER]]
# Needs `make samples` and `. scripts/env.sh`.
set -eu
root=$(dirname "$0")/..

model=$root/out/models/detr-resnet-50.onnx
out=${3:-$root/out}

gst-launch-1.0 -q \
    filesrc location="${1:-$root/out/pictures/astronaut.png}" ! decodebin ! videoconvert \
    ! rsinfer model="$model" model-instance-id=detr batch-size=2 results-file="$out/first.jsonl" \
    ! fakesink \
    filesrc location="${2:-$root/out/pictures/chelsea.png}" ! decodebin ! videoconvert \
    ! rsinfer model="$model" model-instance-id=detr batch-size=2 results-file="$out/second.jsonl" \
    ! fakesink
