#!/usr/bin/env python3
"""Checks the direction of the crate's imports. Test code is exempt.

A layer imports only from those below it, and nothing that it must not know of. Modules with the
same parent form no cycle, at any depth; what a module's children import counts as its own.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from rust_imports import Crate, Name

# Lowest first.
LAYERS = ["values", "foreign", "description", "inference", "stream", "front"]
# It stands above them, and is compiled only for the fuzz targets.
FUZZ_EXPORTS = "fuzzing"


@dataclass(frozen=True)
class Topic:
    """The paths that start with one of `paths`, and with none of `exceptions`."""

    title: str
    paths: tuple[str, ...]
    exceptions: tuple[str, ...] = ()

    def covers(self, name: Name) -> bool:
        def starts_with(paths: tuple[str, ...]) -> bool:
            return any(f"{'::'.join(name)}::".startswith(f"{path}::") for path in paths)

        return starts_with(self.paths) and not starts_with(self.exceptions)


LOGGING = ("error", "warning", "fixme", "info", "debug", "log", "trace")
LOG_TYPES = ("DebugCategory", "DebugColorFlags", "DebugLevel")

CUDA = Topic("CUDA", ("crate::foreign::cuda", "cudarc"))
TENSORRT = Topic("TensorRT", ("crate::foreign::tensorrt", "crate::inference::engine::tensorrt"))
ONNX_RUNTIME = Topic("ONNX Runtime", ("crate::foreign::onnxruntime", "ort"))
ENGINES = Topic("engines", ("crate::inference::engine", "crate::inference::runner"))
GSTREAMER = Topic(
    "GStreamer beyond its log",
    ("gst", "gst_base", "gst_video"),
    tuple(f"gst::{name}" for name in LOGGING + LOG_TYPES),
)
PIPELINE = Topic(
    "the pipeline",
    ("gst_base", "gst::subclass", "gst::Bin", "gst::Bus", "gst::Element", "gst::Pad"),
)
NVDS_METADATA = Topic(
    "NvDs metadata",
    tuple(f"crate::foreign::deepstream::{name}" for name in ("api", "batch", "layout", "sys")),
)

KNOWS_NOTHING_OF = {
    "values": [CUDA, ONNX_RUNTIME, GSTREAMER],
    "foreign": [PIPELINE],
    "description": [CUDA, TENSORRT, ONNX_RUNTIME, GSTREAMER],
    "inference": [GSTREAMER, NVDS_METADATA],
    "stream": [ENGINES, TENSORRT, ONNX_RUNTIME],
    "front": [CUDA, TENSORRT],
}


@dataclass(frozen=True)
class Import:
    module: Name
    target: Name
    place: str


def imports(crate: Crate) -> Iterator[Import]:
    """Those of every module in a layer."""
    for name, module in crate.modules.items():
        if layer_of(name) is None:
            continue
        for mention in module.mentions:
            for target in crate.routes(name, mention.name):
                yield Import(name, target, mention.place)


def layer_of(name: Name) -> str | None:
    is_in_layer = len(name) > 1 and name[0] == "crate" and name[1] in LAYERS
    return name[1] if is_in_layer else None


def strays(crate: Crate) -> Iterator[str]:
    for name in crate.modules:
        if len(name) == 2 and layer_of(name) is None and name[1] != FUZZ_EXPORTS:
            yield f"the module {name[1]} is in none of the layers: {', '.join(LAYERS)}"


def wrong_directions(found: list[Import]) -> Iterator[str]:
    for entry in found:
        layer = entry.module[1]
        target_layer = layer_of(entry.target)
        if target_layer and LAYERS.index(target_layer) > LAYERS.index(layer):
            yield f"{entry.place}: {layer} imports from {target_layer}, which is above it"
        for topic in KNOWS_NOTHING_OF[layer]:
            if topic.covers(entry.target):
                yield f"{entry.place}: {layer} must know nothing of {topic.title}"


def cycles(crate: Crate, found: list[Import]) -> Iterator[str]:
    # For each module, the siblings that it imports, each with a place where it does.
    graph: dict[Name, dict[Name, str]] = defaultdict(dict)
    for entry in found:
        source, target = where_they_part(entry.module, entry.target)
        # Between layers, the direction is checked instead.
        is_within_layer = len(source) > 2
        if is_within_layer and target in crate.modules:
            graph[source].setdefault(target, entry.place)
    while cycle := find_cycle(graph):
        steps = pairwise(cycle)
        text = ", ".join(f"{a[-1]} imports {b[-1]} ({graph[a][b]})" for a, b in steps)
        yield f"a cycle in {'::'.join(cycle[0][1:-1])}: {text}"
        del graph[cycle[0]][cycle[1]]


def where_they_part(first: Name, second: Name) -> tuple[Name, Name]:
    """Both paths up to their first difference. Empty where one lies within the other."""
    for length in range(1, min(len(first), len(second)) + 1):
        if first[:length] != second[:length]:
            return first[:length], second[:length]
    return (), ()


def find_cycle(graph: dict[Name, dict[Name, str]]) -> list[Name]:
    """Modules that each import the next, the last being the first again. Empty without a cycle."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def faults(root: Path) -> list[str]:
    crate = Crate(root)
    found = list(imports(crate))
    return list(dict.fromkeys([*strays(crate), *wrong_directions(found), *cycles(crate, found)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, nargs="?", default=Path("src/lib.rs"))
    if found := faults(parser.parse_args().root):
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
