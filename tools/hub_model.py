"""Downloads a pretrained model from Hugging Face and writes it as ONNX, without PyTorch.

The file's metadata holds the labels, decoder and preprocessing, so `model=FILE` is all that
rsinfer needs.
"""

import argparse
import json
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import detr
import resnet
from onnx_graph import Graph, write_labels

IMAGENET_INPUT = {
    "rsinfer.net-scale-factor": str(1 / 255),
    "rsinfer.sampling": "half-pixel",
    "rsinfer.input-mean": "0.485;0.456;0.406",
    "rsinfer.input-std": "0.229;0.224;0.225",
}


def write_detr(name: str, path: Path) -> None:
    config = json.loads(Path(hf_hub_download(name, "config.json")).read_bytes())
    weights = load_file(hf_hub_download(name, "model.safetensors"))
    labels = [config["id2label"][str(index)] for index in range(len(config["id2label"]))]
    metadata = {
        "names": json.dumps(labels),
        "rsinfer.decoder": "detr",
        "rsinfer.pre-cluster-threshold": "0.9",
    }
    graph = detr.build(weights, config, width=800, height=608)
    graph.save(path, metadata | IMAGENET_INPUT)
    write_labels(path.with_name(f"{path.stem}-labels.txt"), labels)


def write_resnet18(name: str, path: Path) -> None:
    weights = load_file(hf_hub_download(name, "model.safetensors"))
    graph = Graph("resnet18")
    pixels = graph.input("input", [3, 224, 224])
    features = resnet.trunk(graph, pixels, resnet.RESNET18, resnet.trained(weights))
    head = weights["fc.weight"], weights["fc.bias"]
    graph.output("output", resnet.probabilities(graph, features, *head), [1000])
    # timm's checkpoints name no classes. This one has the same thousand, in the same order.
    config = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_bytes())
    labels = [config["id2label"][str(index)].split(",")[0] for index in range(1000)]
    metadata = {"names": json.dumps(labels), "rsinfer.decoder": "classifier"}
    graph.save(path, metadata | IMAGENET_INPUT)
    write_labels(path.with_name(f"{path.stem}-labels.txt"), labels, ";")


WRITERS = {"facebook/detr-resnet-50": write_detr, "timm/resnet18.a1_in1k": write_resnet18}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=WRITERS, help="the model's name on the hub")
    parser.add_argument("file", type=Path, help="the ONNX file; a label file goes beside it")
    arguments = parser.parse_args()
    WRITERS[arguments.name](arguments.name, arguments.file)


if __name__ == "__main__":
    main()
