"""Writes the two models that `rsinfer doctor --self-test` has built in.

Usage: self_test_models.py src/front/command/self_test
"""

import sys
from pathlib import Path

import numpy as np

from onnx_graph import Graph
from test_models import spots

# The frames of the test have this size too, so that nothing is scaled.
PICTURE = [3, 64, 128]


def echo() -> Graph:
    """The input again, through a convolution, which a DLA can run."""
    graph = Graph("echo")
    identity = np.eye(3).reshape(3, 3, 1, 1)
    same = graph.convolution(graph.input("input", PICTURE), identity, np.zeros(3))
    graph.output("output", same, PICTURE)
    return graph


def main() -> None:
    folder = Path(sys.argv[1])
    echo().save(folder / "echo.onnx")
    spots(0, PICTURE).save(folder / "spots.onnx")


if __name__ == "__main__":
    main()
