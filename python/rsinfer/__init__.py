"""Runs ONNX models and TensorRT engines on pictures and video, and reads rsinfer's results.

Importing it also makes the elements known to GStreamer in this process.
"""

from . import _native
from ._installation import PLUGIN
from ._model import Model, stream
from ._native import DeviceTensor, Error
from ._outputs import Attribute, Map, Outputs
from ._probes import edit, results
from ._results import Event, Results, Zone

__all__ = [
    "Attribute",
    "DeviceTensor",
    "Error",
    "Event",
    "Map",
    "Model",
    "Outputs",
    "Results",
    "Zone",
    "edit",
    "results",
    "stream",
]

_native.start(PLUGIN)
