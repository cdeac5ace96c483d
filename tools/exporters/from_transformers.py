"""Cases from small, untrained DETR models of transformers, and their image processors."""

from pathlib import Path
from typing import Any

import torch
import transformers

from . import cases

# The prefixes of the model's and the image processor's classes, and our layout.
MODELS = {
    "hf-detr": ("Detr", "Detr", "detr"),
    "hf-rt-detr": ("RTDetr", "RTDetr", "rf-detr"),
    "hf-d-fine": ("DFine", "RTDetr", "rf-detr"),
}


class Heads(torch.nn.Module):  # type: ignore[misc]
    """Leaves the hidden states out of a model's outputs."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Any) -> tuple[Any, Any]:
        outputs = self.model(pixels)
        return outputs.logits, outputs.pred_boxes


def write_case(name: str, folder: Path) -> None:
    family, processor, layout = MODELS[name]
    backbone = transformers.ResNetConfig(
        depths=[1, 1, 1, 1], hidden_sizes=[32, 64, 128, 256], out_indices=[2, 3, 4]
    )
    config = getattr(transformers, f"{family}Config")(
        backbone_config=backbone,
        encoder_in_channels=[64, 128, 256],
        encoder_layers=1,
        decoder_layers=2,
        id2label=dict(enumerate(cases.CLASSES)),
    )
    model = Heads(getattr(transformers, f"{family}ForObjectDetection")(config))
    # As initialised, all queries give nearly the same answer.
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            torch.nn.init.normal_(layer.weight, std=1.5 * layer.in_features**-0.5)
        elif isinstance(layer, torch.nn.Embedding):
            torch.nn.init.normal_(layer.weight, std=3.0)
    cases.wake(model)

    tensor = torch.rand(1, 3, cases.NETWORK_SIZE, cases.NETWORK_SIZE)
    names = ["logits", "pred_boxes"]
    torch.onnx.export(model, (tensor,), folder / "model.onnx", output_names=names, dynamo=False)
    outputs = cases.run(folder, tensor)
    raw = transformers.utils.ModelOutput({key: torch.tensor(outputs[key]) for key in names})
    finish = getattr(transformers, f"{processor}ImageProcessor")().post_process_object_detection
    sizes = [(cases.FRAME_HEIGHT, cases.FRAME_WIDTH)]

    threshold = cases.threshold_for(finish(raw, 0.0, sizes)[0]["scores"].tolist())
    result = finish(raw, threshold, sizes)[0]
    columns = (result[key].tolist() for key in ("labels", "scores", "boxes"))
    objects = [cases.Object(*values) for values in zip(*columns, strict=True)]
    expected = cases.Expected(layout, threshold, labels=cases.CLASSES, objects=objects)
    cases.write(folder, outputs, expected)
