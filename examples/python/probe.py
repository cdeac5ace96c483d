#!/usr/bin/python3
"""Prints the boxes and tensors that rsinfer finds in a media file, from a pad probe.

    . scripts/env.sh
    examples/python/probe.py clip.mp4 model.onnx

It needs Debian's python3-gst-1.0, and GStreamer 1.20 or later.
"""

import argparse
import struct
import sys
from pathlib import Path
from typing import Any

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

# The struct module's code for each tensor type.
CODES = {
    "fp32": "f",
    "fp16": "e",
    "int8": "b",
    "int32": "i",
    "int64": "q",
    "uint8": "B",
    "bool": "?",
}


def items(owner: Gst.Structure, name: str) -> list[Any]:
    """One of the structure's lists. An empty list may be absent."""
    return list(owner.get_value(name) or [])


def describe_object(found: Gst.Structure) -> str:
    label = found.get_string("label") or f"class {found.get_value('class-id')}"
    box = ", ".join(f"{found.get_value(key):.0f}" for key in ("left", "top", "width", "height"))
    return f"{label} {found.get_value('confidence'):.2f} at [{box}]"


def describe_tensor(tensor: Gst.Structure) -> str:
    kind = tensor.get_string("type")
    data = tensor.get_value("data").get_data() or b""
    # With NumPy: numpy.frombuffer(data, CODES[kind]).reshape(items(tensor, "dims"))
    largest = max((value for (value,) in struct.iter_unpack(CODES[kind], data)), default=0)
    return f"tensor {tensor.get_string('name')} {kind} {items(tensor, 'dims')}, largest {largest:g}"


def on_buffer(_pad: Gst.Pad, info: Gst.PadProbeInfo) -> Gst.PadProbeReturn:
    buffer = info.get_buffer()
    meta = buffer.get_custom_meta("RsInferMeta")
    if meta is not None:
        results = meta.get_structure()
        has_time = buffer.pts != Gst.CLOCK_TIME_NONE
        print(f"frame at {buffer.pts / Gst.SECOND:.3f} s" if has_time else "frame")
        for found in items(results, "objects"):
            print(" ", describe_object(found))
        for tensor in items(results, "tensors"):
            print(" ", describe_tensor(tensor))
    return Gst.PadProbeReturn.OK


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Print the boxes and tensors that rsinfer finds.")
    parser.add_argument("media", type=Path, help="a video or a picture")
    parser.add_argument("model", type=Path, help="a config file, or an .onnx or .engine model")
    parser.add_argument("--labels", type=Path, help="a file with a class name on each line")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    Gst.init(None)
    if Gst.ElementFactory.find("rsinfer") is None:
        sys.exit("GStreamer does not find rsinfer: install it, or run `. scripts/env.sh`")
    pipeline = Gst.parse_launch(
        "uridecodebin name=source ! videoconvert ! rsinfer name=infer ! fakesink"
    )
    pipeline.get_by_name("source").set_property("uri", arguments.media.resolve().as_uri())
    infer = pipeline.get_by_name("infer")
    is_config = arguments.model.suffix in (".txt", ".yml", ".yaml")
    infer.set_property("config-file-path" if is_config else "model", str(arguments.model))
    if arguments.labels:
        infer.set_property("labels", str(arguments.labels))
    infer.set_property("output-tensor-meta", True)
    infer.get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, on_buffer)

    pipeline.set_state(Gst.State.PLAYING)
    ends, message = Gst.MessageType.EOS | Gst.MessageType.ERROR, None
    try:
        while message is None:  # Short waits let Ctrl-C through.
            message = pipeline.get_bus().timed_pop_filtered(Gst.SECOND // 10, ends)
    finally:
        pipeline.set_state(Gst.State.NULL)
    if message.type == Gst.MessageType.ERROR:
        sys.exit(message.parse_error()[0].message)


if __name__ == "__main__":
    main()
