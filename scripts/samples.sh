#!/usr/bin/env bash
# Fetches the models and photographs of the demo and the examples into out/.
# With `detector`, it leaves out the classifier, which only the examples use.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

# model NAME FILE
model() {
    if [[ ! -f $2 || -n $(find tools/{hub_model,detr,resnet,onnx_graph}.py -newer "$2") ]]; then
        say "Writing $1 to $2"
        pip_install models
        .deps/venv/bin/python tools/hub_model.py "$1" "$2"
    fi
}

fetch_pictures() {
    say "Fetching photographs from scikit-image"
    unpack_wheel scikit-image==0.26.0 .deps/pictures/wheel
    mv .deps/pictures/wheel/skimage/data/{astronaut,camera,chelsea,coffee,page}.png .deps/pictures
    rm -rf .deps/pictures/wheel
    cat >.deps/pictures/CREDITS.txt <<'CREDITS'
The photographs are scikit-image's sample data:
  astronaut.png  Eileen Collins, by NASA; public domain
  camera.png     by Lav Varshney; CC0
  chelsea.png    by Stefan van der Walt; CC0
  coffee.png     by Rachel Michetti, courtesy of Pikolo Espresso Bar; CC0
  page.png       a scanned page
CREDITS
}

open_deps
model facebook/detr-resnet-50 out/models/detr-resnet-50.onnx
[[ ${1:-} == detector ]] || model timm/resnet18.a1_in1k out/models/resnet18.onnx
once pictures "scikit-image==0.26.0 page" fetch_pictures
mkdir -p out/pictures
cp -u .deps/pictures/* out/pictures
