"""Cases from Roboflow's RF-DETR exporter and post-processing, with random weights."""

from pathlib import Path

import numpy as np
import rfdetr
import torch

from . import cases

MODELS = {"rf-detr": "RFDETRNano", "rf-detr-seg": "RFDETRSegNano"}


def write_case(name: str, folder: Path) -> None:
    # It has one logit more than `num_classes`.
    classes = len(cases.CLASSES) - 1
    model = getattr(rfdetr, MODELS[name])(pretrain_weights=None, num_classes=classes, device="cpu")
    network = model.model.model
    for layer in (network.class_embed, network.bbox_embed.layers[-1]):
        torch.nn.init.normal_(layer.weight, std=0.05)
    Path(model.export(output_dir=str(folder), verbose=False)).rename(folder / "model.onnx")

    side = model.model.resolution
    outputs = cases.run(folder, torch.rand(1, 3, side, side))
    keys = {"dets": "pred_boxes", "labels": "pred_logits", "masks": "pred_masks"}
    raw = {keys[key]: torch.tensor(data) for key, data in outputs.items()}
    result = model.model.postprocess(raw, torch.tensor([[cases.FRAME_HEIGHT, cases.FRAME_WIDTH]]))[
        0
    ]

    threshold = cases.threshold_for(result["scores"].tolist())
    expected = cases.Expected("rf-detr", threshold, labels=cases.CLASSES, network=side)
    for index in range(int((result["scores"] > threshold).sum())):
        found = cases.Object(
            *(result[key][index].tolist() for key in ("labels", "scores", "boxes"))
        )
        if "masks" in result:
            found.mask_file = f"mask-{index}.bin"
            result["masks"][index].numpy().astype(np.uint8).tofile(folder / found.mask_file)
        expected.objects.append(found)
    cases.write(folder, outputs, expected)
