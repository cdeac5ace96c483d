#!/usr/bin/env bash
# Exports models with random weights from Ultralytics, transformers and RF-DETR, and compares the
# decoders with those packages' own post-processing. Then compares with torchvision, RapidOCR,
# sahi and OpenCV.
# shellcheck source=scripts/testing.sh
. "$(dirname "$0")/testing.sh"

REQUIREMENTS=scripts/requirements/exporters.txt
TOOLS=.deps/exporter-tools

# PyPI's PyTorch brings several GB of CUDA libraries, which conda-forge's CPU build does without.
install_tools() {
    say "Installing the exporters"
    if have micromamba; then
        micromamba create --quiet --yes --prefix "$PWD/$TOOLS/env" --channel conda-forge \
            python=3.12 pip 'pytorch=2.13=cpu_generic*' 'torchvision=0.28=cpu*'
    else
        python3 -m venv "$TOOLS/env"
    fi
    "$TOOLS/env/bin/python" -m pip install --quiet -r "$REQUIREMENTS"
}

export_models() {
    say "Exporting the models"
    PYTHONPATH=tools HF_HUB_OFFLINE=1 YOLO_OFFLINE=true YOLO_AUTOINSTALL=false YOLO_VERBOSE=false \
        YOLO_CONFIG_DIR=$PWD/$TOOLS "$TOOLS/env/bin/python" -m exporters .deps/exporters
}

scripts/setup.sh test
# Ultralytics imports OpenCV's desktop build.
apt_install libgl1
once exporter-tools "$PWD $(<"$REQUIREMENTS")" install_tools
once exporters "$(cat "$REQUIREMENTS" tools/exporters/*.py | sha256sum)" export_models
enter_test_environment
require_tests --lib -- exporters_
cargo test --locked --lib -- --ignored --nocapture exporters_

scripts/samples.sh
scripts/build.sh
. scripts/env.sh
PYTHONPATH=tools "$TOOLS/env/bin/python" -W ignore -m unittest discover -v -t tools -s tools/peers
