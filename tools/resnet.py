"""ResNet-18 and ResNet-50 as ONNX nodes, with batch norm folded into the convolutions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onnx_graph import Array, Graph, Weights

STRIDE = 32


@dataclass(frozen=True)
class Architecture:
    blocks: tuple[int, int, int, int]
    bottleneck: bool

    @property
    def channels(self) -> int:
        """The depth of the trunk's result."""
        return 2048 if self.bottleneck else 512


RESNET18 = Architecture((2, 2, 2, 2), bottleneck=False)
RESNET50 = Architecture((3, 4, 6, 3), bottleneck=True)


@dataclass(frozen=True)
class Layer:
    """A convolution and its batch norm, under their torchvision names."""

    convolution: str
    norm: str
    shape: tuple[int, int, int, int]
    ends_branch: bool = False


Source = Callable[[Layer], tuple[Array, Array]]
"""Gives a layer's folded weight and bias."""


def trained(weights: Weights, prefix: str = "") -> Source:
    """Takes layers from a checkpoint."""

    def fold(layer: Layer) -> tuple[Array, Array]:
        norm = prefix + layer.norm
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        weight = weights[f"{prefix}{layer.convolution}.weight"] * scale[:, None, None, None]
        return weight, weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale

    return fold


def trunk(graph: Graph, value: str, architecture: Architecture, source: Source) -> str:
    """Everything before the global pooling: [B,3,H,W] to [B,channels,H/32,W/32]."""

    def apply(value: str, layer: Layer, stride: int) -> str:
        return graph.convolution(value, *source(layer), stride)

    value = graph.node("Relu", apply(value, Layer("conv1", "bn1", (64, 3, 7, 7)), 2))
    value = graph.node("MaxPool", value, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for stage, blocks in enumerate(architecture.blocks):
        width = 64 << stage
        for block in range(blocks):
            name = f"layer{stage + 1}.{block}"
            stride = 2 if stage > 0 and block == 0 else 1
            # Each step is (channels, kernel size, stride).
            if architecture.bottleneck:
                steps = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            else:
                steps = [(width, 3, stride), (width, 3, 1)]
            branch, depth = value, channels
            for number, (outputs, size, step) in enumerate(steps, 1):
                last = number == len(steps)
                shape = (outputs, depth, size, size)
                layer = Layer(f"{name}.conv{number}", f"{name}.bn{number}", shape, last)
                branch, depth = apply(branch, layer, step), outputs
                if not last:
                    branch = graph.node("Relu", branch)
            if depth != channels:
                shape = (depth, channels, 1, 1)
                layer = Layer(f"{name}.downsample.0", f"{name}.downsample.1", shape)
                value = apply(value, layer, stride)
            value, channels = graph.node("Relu", graph.node("Add", value, branch)), depth
    return value


def probabilities(graph: Graph, features: str, weight: Array, bias: Array) -> str:
    """The classifier's head: pooling, a dense layer and softmax."""
    pooled = graph.node("Flatten", graph.node("GlobalAveragePool", features))
    logits = graph.node("Gemm", pooled, graph.constant(weight), graph.constant(bias), transB=1)
    return graph.node("Softmax", logits, axis=1)
