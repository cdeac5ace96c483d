"""DETR (Carion et al., 2020) as an ONNX graph, from a Hugging Face checkpoint's weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import resnet
from onnx_graph import Array, Graph, Weights


def position_code(rows: int, columns: int, depth: int) -> Array:
    """The sine code of each cell of the feature map: [rows * columns, depth], y before x."""
    periods = 10000.0 ** (np.arange(0, depth // 2, 2) / (depth // 2))

    def axis(cells: int) -> Array:
        angles = (np.arange(1, cells + 1) / cells * 2 * np.pi)[:, None] / periods
        return np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(cells, -1)

    y = np.repeat(axis(rows), columns, axis=0)
    x = np.tile(axis(columns), (rows, 1))
    return np.concatenate([y, x], axis=1)


class Transformer:
    """DETR's layers. Values are [batch, tokens, depth]."""

    def __init__(self, graph: Graph, weights: Weights, config: Mapping[str, Any]) -> None:
        self.graph = graph
        self.weights = weights
        self.depth: int = config["d_model"]
        self.heads: int = config["encoder_attention_heads"]

    def parameters(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def linear(self, name: str, value: str, scale: float = 1.0) -> str:
        weight, bias = self.parameters(name)
        return self.graph.linear(value, weight * scale, bias * scale)

    def norm(self, name: str, value: str) -> str:
        constants = map(self.graph.constant, self.parameters(name))
        return self.graph.node("LayerNormalization", value, *constants, axis=-1, epsilon=1e-5)

    def add(self, left: str, right: str) -> str:
        return self.graph.node("Add", left, right)

    def attend(self, name: str, state: str, query: str, key: str, value: str) -> str:
        """Multi-head attention, added to `state` and normalised."""
        graph, width = self.graph, self.depth // self.heads

        def heads(projected: str, order: list[int]) -> str:
            split = graph.reshape(projected, [0, 0, self.heads, width])
            return graph.node("Transpose", split, perm=order)

        query = heads(self.linear(f"{name}.q_proj", query, width**-0.5), [0, 2, 1, 3])
        key = heads(self.linear(f"{name}.k_proj", key), [0, 2, 3, 1])
        value = heads(self.linear(f"{name}.v_proj", value), [0, 2, 1, 3])
        shares = graph.node("Softmax", graph.node("MatMul", query, key), axis=-1)
        mixed = graph.node("Transpose", graph.node("MatMul", shares, value), perm=[0, 2, 1, 3])
        result = self.linear(f"{name}.out_proj", graph.reshape(mixed, [0, 0, self.depth]))
        return self.norm(f"{name}_layer_norm", self.add(state, result))

    def attend_to_self(self, layer: str, state: str, positions: str) -> str:
        placed = self.add(state, positions)
        return self.attend(f"{layer}.self_attn", state, placed, placed, state)

    def feed_forward(self, layer: str, state: str) -> str:
        hidden = self.graph.node("Relu", self.linear(f"{layer}.fc1", state))
        result = self.add(state, self.linear(f"{layer}.fc2", hidden))
        return self.norm(f"{layer}.final_layer_norm", result)


def build(weights: Weights, config: Mapping[str, Any], width: int, height: int) -> Graph:
    """The detector for pictures of one size, whose sides are multiples of 32."""
    graph = Graph("detr")
    layers = Transformer(graph, weights, config)
    depth, queries = layers.depth, config["num_queries"]

    backbone = resnet.trained(weights, "model.backbone.conv_encoder.model.")
    pixels = graph.input("pixel_values", [3, height, width])
    features = resnet.trunk(graph, pixels, resnet.RESNET50, backbone)
    features = graph.convolution(features, *layers.parameters("model.input_projection"))

    cells = graph.node("Transpose", graph.reshape(features, [0, depth, -1]), perm=[0, 2, 1])
    code = position_code(height // resnet.STRIDE, width // resnet.STRIDE, depth)
    cell_positions = graph.constant(code[None])
    for index in range(config["encoder_layers"]):
        layer = f"model.encoder.layers.{index}"
        cells = layers.feed_forward(layer, layers.attend_to_self(layer, cells, cell_positions))
    keys = layers.add(cells, cell_positions)

    # The queries start as zeros. Multiplying by one cell gives them the batch's size.
    first_cell = graph.node("Gather", cells, graph.constant([0], np.int64), axis=1)
    state = graph.node("Mul", first_cell, graph.constant(np.zeros((1, queries, depth))))
    positions = graph.constant(weights["model.query_position_embeddings.weight"][None])
    for index in range(config["decoder_layers"]):
        layer = f"model.decoder.layers.{index}"
        state = layers.attend_to_self(layer, state, positions)
        query = layers.add(state, positions)
        state = layers.attend(f"{layer}.encoder_attn", state, query, keys, cells)
        state = layers.feed_forward(layer, state)
    state = layers.norm("model.decoder.layernorm", state)

    logits = layers.linear("class_labels_classifier", state)
    graph.output("logits", logits, [queries, len(config["id2label"]) + 1])
    for index, activation in enumerate(["Relu", "Relu", "Sigmoid"]):
        state = graph.node(activation, layers.linear(f"bbox_predictor.layers.{index}", state))
    graph.output("pred_boxes", state, [queries, 4])
    return graph
