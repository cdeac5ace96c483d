#!/bin/sh
# Runs an unmodified deepstream-app, which gets rsinfer when it asks for nvinfer.
# Usage: deepstream-app.sh [CONFIG]
# Needs a GPU, DeepStream, `make samples` and `. scripts/env.sh`.
set -eu
root=$(dirname "$0")/..

RSINFER_REPLACE_NVINFER=1 deepstream-app -c "${1:-$root/plugin-config/deepstream-app.txt}"
