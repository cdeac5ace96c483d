"""Cases from Ultralytics' exporter and predictor, with random weights."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import ultralytics

from . import cases

# The architecture, the `nms` export argument (False picks the end-to-end head) and our layout.
MODELS: dict[str, tuple[str, bool | None, str]] = {
    "yolo11": ("yolo11n", None, "yolov8"),
    "yolo11-nms": ("yolo11n", True, "end-to-end"),
    "yolo11-seg": ("yolo11n-seg", None, "yolov8-seg"),
    "yolo11-pose": ("yolo11n-pose", None, "yolov8-pose"),
    "yolo11-obb": ("yolo11n-obb", None, "yolov8-obb"),
    "yolo11-cls": ("yolo11n-cls", None, "classifier"),
    "yolov10": ("yolov10n", False, "end-to-end"),
    "yolo26": ("yolo26n", False, "end-to-end"),
    "yolo26-seg": ("yolo26n-seg", False, "end-to-end-seg"),
    "yolo26-pose": ("yolo26n-pose", False, "end-to-end-pose"),
    "yolo26-obb": ("yolo26n-obb", False, "end-to-end-obb"),
    "rtdetr": ("rtdetr-l", None, "rt-detr-ultralytics"),
}


def write_case(name: str, folder: Path) -> None:
    architecture, nms, layout = MODELS[name]
    kind = ultralytics.RTDETR if name == "rtdetr" else ultralytics.YOLO
    model = kind(f"{architecture}.yaml")
    defaults = model.model.args
    model.model = type(model.model)(f"{architecture}.yaml", nc=len(cases.CLASSES), verbose=False)
    model.model.args = defaults
    model.model.names = dict(enumerate(cases.CLASSES))
    model.model.task = model.task
    model.model.pt_path = str(folder / "model.pt")
    cases.wake(model.model)
    model.export(format="onnx", imgsz=cases.NETWORK_SIZE, nms=nms, conf=1e-6, simplify=False)

    # Its rotated NMS estimates the overlap that we compute exactly, so that step is left out.
    expected = cases.Expected(layout, iou=1.0 if model.task == "obb" else 0.45)
    exported = kind(str(folder / "model.onnx"))
    exported.task = exported.overrides["task"] = model.task

    def predict(threshold: float) -> Any:
        options = {"conf": threshold, "iou": expected.iou, "retina_masks": True}
        return exported.predict(cases.picture(), imgsz=cases.NETWORK_SIZE, **options)[0]

    result = predict(1e-6)
    if result.probs is not None:
        expected.objects = [cases.Object(result.probs.top1, float(result.probs.top1conf), [])]
    else:
        boxes = result.boxes if result.obb is None else result.obb
        expected.threshold = cases.threshold_for(boxes.conf.tolist())
        expected.objects = objects_of(predict(expected.threshold), folder)
    # Halving the blocks rounds nothing. The others stretch or crop, and random weights would
    # magnify each rounded level.
    if name not in ("rtdetr", "yolo11-cls"):
        cases.picture()[..., ::-1].tofile(folder / "picture.rgb")
    tensor = exported.predictor.preprocess([cases.picture()])
    cases.write(folder, cases.run(folder, tensor), expected)


def objects_of(result: Any, folder: Path) -> list[cases.Object]:
    boxes = result.boxes if result.obb is None else result.obb
    objects = []
    for index, box in enumerate(boxes):
        found = cases.Object(int(box.cls), float(box.conf), box.xyxy[0].tolist())
        if result.obb is not None:
            centre, size, angle = box.xywhr[0].split(2)
            found.corners = torch.cat([centre - size / 2, centre + size / 2]).tolist()
            found.angle = float(angle)
        if result.keypoints is not None:
            found.keypoints = result.keypoints.data[index].tolist()
        if result.masks is not None:
            found.mask_file = f"mask-{index}.bin"
            result.masks.data[index].numpy().astype(np.uint8).tofile(folder / found.mask_file)
        objects.append(found)
    return objects
