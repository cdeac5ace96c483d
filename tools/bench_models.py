"""Writes the benchmark's models, with seeded random weights, and their label files.

Each ResNet takes RGB / 255 as fp32, works in fp16, and gives probabilities as fp32.
"""

import argparse
from pathlib import Path

import numpy as np

import resnet
from onnx_graph import Array, Graph, write_labels
from small_yolo import small_yolo

# Residual branches are damped, so that activations stay near 1 and far from fp16's limit.
BRANCH_GAIN = 0.25
# Spreads the logits until the best class usually passes a threshold of 0.5.
HEAD_GAIN = 60.0


class RandomWeights:
    """He-scaled filters that each sum to zero.

    Plain random filters mostly amplify the mean that every ReLU leaves, and after a few layers
    all pictures get the same class. Filters that sum to zero pass only what differs.
    """

    def __init__(self, seed: int) -> None:
        # Unlike default_rng, this generator's stream is the same in every NumPy release.
        self.random = np.random.RandomState(seed)

    def filters(self, shape: tuple[int, ...], gain: float) -> tuple[Array, Array]:
        weight = self.random.standard_normal((shape[0], int(np.prod(shape[1:]))))
        weight -= weight.mean(axis=1, keepdims=True)
        weight *= gain * np.sqrt(2 / weight.shape[1])
        return weight.reshape(shape), np.zeros(shape[0])

    def __call__(self, layer: resnet.Layer) -> tuple[Array, Array]:
        return self.filters(layer.shape, BRANCH_GAIN if layer.ends_branch else 1.2)


def begin(
    name: str, architecture: resnet.Architecture, size: int
) -> tuple[Graph, str, RandomWeights]:
    graph, weights = Graph(name, np.float16), RandomWeights(size)
    features = resnet.trunk(graph, graph.input("input", [3, size, size]), architecture, weights)
    return graph, features, weights


def class_names(count: int) -> list[str]:
    return [f"class{index}" for index in range(count)]


def write_classifier(
    folder: Path, name: str, architecture: resnet.Architecture, size: int, classes: int
) -> None:
    graph, features, weights = begin(name, architecture, size)
    head = weights.filters((classes, architecture.channels), HEAD_GAIN)
    graph.output("output", resnet.probabilities(graph, features, *head), [classes])
    graph.save(folder / f"{name}.onnx")
    write_labels(folder / f"{name}-labels.txt", class_names(classes), ";")


def write_segmenter(folder: Path, name: str, size: int, classes: int) -> None:
    graph, features, weights = begin(name, resnet.RESNET18, size)
    head = weights.filters((classes, resnet.RESNET18.channels, 1, 1), HEAD_GAIN)
    coarse = graph.node("Softmax", graph.convolution(features, *head), axis=1)
    scales = graph.constant([1, 1, resnet.STRIDE, resnet.STRIDE], np.float32)
    fine = graph.node("Resize", coarse, "", scales, mode="linear")
    graph.output("output", fine, [classes, size, size])
    graph.save(folder / f"{name}.onnx")
    write_labels(folder / f"{name}-labels.txt", class_names(classes))


def fixed_rows(rows: Array) -> Graph:
    """A detector that takes no time, and always finds these."""
    graph = Graph("fixed rows")
    mean = graph.node("ReduceMean", graph.input("input", [3, 360, 640]), axes=[1, 2, 3])
    zero = graph.node("Mul", graph.reshape(mean, [0, 1, 1]), graph.constant([[[0]]]))
    graph.output("output", graph.node("Add", zero, graph.constant([rows])), rows.shape)
    return graph


def faces(count: int) -> Array:
    """Rows of a box, a score and five points, each face at another tilt."""
    points = np.array([[-9, -7], [9, -7], [0, 3], [-7, 13], [7, 13]])
    rows = []
    for index in range(count):
        centre = np.array([45 + index % 8 * 78, 48 + index // 8 * 88])
        sine, cosine = np.sin(index / 40), np.cos(index / 40)
        turned = centre + points @ np.array([[cosine, sine], [-sine, cosine]])
        rows.append([*(centre - 25), *(centre + 25), 0.9, *turned.flat])
    return np.array(rows)


def scattered(count: int) -> Array:
    """Rows of small boxes of one class, all over the picture."""
    random = np.random.RandomState(count)
    corners = random.uniform(0, [630, 350], (count, 2))
    ends = corners + random.uniform(1, 4, (count, 2))
    return np.column_stack([corners, ends, random.uniform(0.5, 1, count), np.zeros(count)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models go")
    folder = parser.parse_args().folder
    write_classifier(folder, "classify32", resnet.RESNET50, 224, 1000)
    write_classifier(folder, "crops", resnet.RESNET18, 128, 20)
    write_segmenter(folder, "segment8", 512, 19)
    small_yolo(RandomWeights(640).filters).save(folder / "yolo.onnx")
    fixed_rows(faces(32)).save(folder / "faces.onnx")
    for count in (300, 3000, 30000):
        fixed_rows(scattered(count)).save(folder / f"scattered{count}.onnx")


if __name__ == "__main__":
    main()
