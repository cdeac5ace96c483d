#!/usr/bin/env bash
# Runs DETR on the sample photographs, or on the picture, video or URI in $INPUT.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

# detect INPUT SUFFIX
detect() {
    local name=${1##*/}
    # Any part of an address may be a password or a token.
    [[ $1 != *://* ]] || name=stream
    local result=out/${name%.*}-detected
    say "$name"
    rsinfer run --model out/models/detr-resnet-50.onnx --backend "$backend" \
        --json "$result.jsonl" --output "$result.$2" -- "$1"
}

# Make passes on a ~ as it was typed.
input=${INPUT:-}
input=${input/#\~\//$HOME/}
if [[ -n $input && $input != *://* && ! -f $input ]]; then
    die "INPUT is neither a file nor an address. A relative path starts from $PWD."
fi

scripts/setup.sh
scripts/build.sh
scripts/samples.sh detector
. scripts/env.sh

backend=auto
if [[ $(rsinfer doctor) == *"will run on the CPU"* ]]; then
    say "Running on the CPU. \`rsinfer doctor\` says what the GPU needs."
    backend=cpu
fi

case ${input,,} in
    '')
        for picture in out/pictures/{astronaut,camera,chelsea,coffee}.png; do
            detect "$picture" png
        done
        cat out/pictures/CREDITS.txt
        ;;
    *.png | *.jpg | *.jpeg | *.webp | *.ppm | *.pgm) detect "$input" png ;;
    *) detect "$input" mp4 ;;
esac
say "The boxes are drawn in out/*-detected.*, and listed in the .jsonl files beside them."
