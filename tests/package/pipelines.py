"""A pipeline with probes, as a user of PyGObject has it."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

Probe = Callable[[Any, Any], object]
# `NvDsMeta.meta_type`, and `NVDS_BATCH_GST_META`.
META_TYPE_OFFSET = 32
BATCH_META = 0x1001
# `NvDsFrameMeta.source_frame_width` and its height, the only size that the new muxer sets.
SOURCE_SIZE_OFFSET = 80
SIZE = (96, 64)


def play(line: str, **probes: Probe) -> None:
    """Each probe goes behind the element of its name. Its exception is raised at the end."""
    Gst.init(None)
    pipeline = Gst.parse_launch(line)
    failures: list[Exception] = []

    def call(pad: Any, info: Any, probe: Probe) -> Any:
        try:
            probe(pad, info)
        except Exception as failure:
            failures.append(failure)
        return Gst.PadProbeReturn.OK

    for name, probe in probes.items():
        pad = pipeline.get_by_name(name).get_static_pad("src")
        pad.add_probe(Gst.PadProbeType.BUFFER, call, probe)
    pipeline.set_state(Gst.State.PLAYING)
    ends = Gst.MessageType.EOS | Gst.MessageType.ERROR
    end = pipeline.get_bus().timed_pop_filtered(60 * Gst.SECOND, ends)
    pipeline.set_state(Gst.State.NULL)
    if failures:
        raise failures[0]
    assert end is not None and end.type == Gst.MessageType.EOS, end and end.parse_error()


@functools.cache
def deepstream(name: str) -> Any:
    function = ctypes.CDLL("libnvdsgst_meta.so")[name]
    function.restype = ctypes.c_void_p
    return function


def add_batch_meta(_pad: Any, info: Any) -> None:
    """A probe that does what nvstreammux does for one source."""
    pointer = ctypes.c_void_p
    batch = pointer(deepstream("nvds_create_batch_meta")(1))
    frame = pointer(deepstream("nvds_acquire_frame_meta_from_pool")(batch))
    (ctypes.c_uint * 2).from_address(frame.value + SOURCE_SIZE_OFFSET)[:] = SIZE
    deepstream("nvds_add_frame_meta_to_batch")(batch, frame)
    # The wrapper's own reference would make the buffer read-only.
    buffer = pointer(hash(info.get_buffer()))
    copy, release = (deepstream(f"nvds_batch_meta_{it}_func") for it in ["copy", "release"])
    meta = deepstream("gst_buffer_add_nvds_meta")(buffer, batch, None, copy, release)
    ctypes.c_int.from_address(meta + META_TYPE_OFFSET).value = BATCH_META
