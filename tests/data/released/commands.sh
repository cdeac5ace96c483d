#!/usr/bin/env bash
# Every subcommand and flag. It runs beside the stand-ins of tests/data/manual.
set -euxo pipefail

# prints TEXT COMMAND...
prints() { [[ $("${@:2}") == *"$1"* ]]; }

# ends STATUS COMMAND...
ends() {
    local status=0
    "${@:2}" || status=$?
    ((status == $1))
}

printf '[property]\nonnx-file=yolo11n.onnx\ndecoder=auto\n' >config.txt
printf '%s\n' one two three four five six seven eight >labels.txt
picture=out/pictures/coffee.png
classifier=out/models/resnet18.onnx

prints 'Models will run' rsinfer doctor

prints passed rsinfer check config.txt
prints valid rsinfer check --config-only config.txt
prints 'ONNX Runtime' rsinfer check out/models/detr-resnet-50.onnx --backend cpu
prints passed rsinfer check -m yolo11n.onnx -c config.txt -l labels.txt
prints 'decoder yolov8' rsinfer check --model yolo11n.onnx --config config.txt \
    --decoder yolov8 --backend auto --batch-size 2 --gpu-id 0 --engine-cache-dir engines

prints BGR rsinfer check $classifier --bgr
prints 'times 2' rsinfer check $classifier --scale 2
prints 0.1/0.2/0.3 rsinfer check $classifier --mean 0.1,0.2,0.3
prints 0.4/0.5/0.6 rsinfer check $classifier --std 0.4,0.5,0.6
prints 114 rsinfer check $classifier --letterbox
prints 8x8 rsinfer check $classifier --size 8x8 --fp16

# Only a GPU has an engine to build. Without one, the line is understood and fails.
rsinfer build config.txt || (($? == 1))

prints person rsinfer run --model yolo11n.onnx street.mp4 --output boxes.mp4
test -s boxes.mp4
for output in boxes.{mov,mkv,webm,png,jpg}; do
    rsinfer run -m yolo11n.onnx street.mp4 -q -o "$output"
    test -s "$output"
done
prints '"label":"one"' rsinfer run --model yolo11n.onnx --labels labels.txt $picture --json -
prints '"objects":[]' rsinfer run --config config.txt $picture --threshold 0.9 -j -
prints '"label":"person"' rsinfer run -c config.txt "file://$PWD/street.mp4" -t 0.5 -j -
[[ -z $(rsinfer run -c config.txt $picture --quiet --network-input seen.png) ]]
test -s seen.png

ends 1 rsinfer check missing.txt
ends 2 rsinfer check --no-such-flag

gst-launch-1.0 uridecodebin uri="file://$PWD/street.mp4" \
    ! rsinfer model=yolo11n.onnx results-file=found.jsonl ! rsinferoverlay ! fakesink
prints '"label":"person"' cat found.jsonl
RSINFER_REPLACE_NVINFER=1 prints libgstrsinfer gst-inspect-1.0 nvinfer
