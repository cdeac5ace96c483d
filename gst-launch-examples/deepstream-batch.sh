#!/bin/sh
# A DeepStream pipeline with rsinfer where nvinfer would be: two streams, a detector, a classifier.
# Usage: deepstream-batch.sh URI URI [OUTPUT.webm]
# Needs a GPU, DeepStream, `make samples` and `. scripts/env.sh`.
set -eu
root=$(dirname "$0")/..

gst-launch-1.0 -e nvstreammux name=mux batch-size=2 width=1920 height=1080 batched-push-timeout=40000 \
    ! rsinfer config-file-path="$root/plugin-config/detr.txt" batch-size=2 \
    ! rsinfer config-file-path="$root/plugin-config/resnet18-animals.txt" \
    ! nvmultistreamtiler rows=1 columns=2 width=1920 height=540 ! nvvideoconvert ! nvdsosd \
    ! nvvideoconvert ! video/x-raw,format=I420 ! vp8enc deadline=1 target-bitrate=4000000 ! webmmux \
    ! filesink location="${3:-$root/out/batch.webm}" \
    uridecodebin uri="${1:?name two URIs}" ! 'video/x-raw(memory:NVMM)' ! mux.sink_0 \
    uridecodebin uri="${2:?name two URIs}" ! 'video/x-raw(memory:NVMM)' ! mux.sink_1
