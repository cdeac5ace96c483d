#!/bin/sh
# Decodes H.265 with GStreamer's own NVIDIA decoder. The frames never leave the GPU.
# Usage: gpu-cuda-memory.sh VIDEO.mp4
# Needs a GPU, TensorRT, `make samples` and `. scripts/env.sh`.
set -eu
root=$(dirname "$0")/..

gst-launch-1.0 -q filesrc location="${1:?name an H.265 video in MP4}" ! qtdemux ! h265parse \
    ! nvh265dec ! 'video/x-raw(memory:CUDAMemory)' \
    ! rsinfer model="$root/out/models/detr-resnet-50.onnx" backend=tensorrt results-file=/dev/stdout \
    ! fakesink
