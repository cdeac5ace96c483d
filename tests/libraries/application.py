"""Ends with status 7 while a Python probe runs on the element's thread: application.py PIPELINE"""

import ctypes
import sys
import threading
import time
from typing import Any

BUFFER, PLAYING = 16, 4
POINTER = ctypes.c_void_p
gst = ctypes.CDLL("libgstreamer-1.0.so.0")
has_left = threading.Event()


def find(function: Any, *arguments: Any) -> ctypes.c_void_p:
    function.restype = POINTER
    return POINTER(function(*arguments))


@ctypes.CFUNCTYPE(ctypes.c_int, POINTER, POINTER, POINTER)  # type: ignore[untyped-decorator]
def probe(_pad: int, _info: int, _data: int) -> int:
    has_left.set()
    while True:
        time.sleep(0.001)


gst.gst_init(None, None)
pipeline = find(gst.gst_parse_launch, sys.argv[1].encode(), None)
infer = find(gst.gst_bin_get_by_name, pipeline, b"infer")
source = find(gst.gst_element_get_static_pad, infer, b"src")
gst.gst_pad_add_probe(source, BUFFER, probe, None, None)
gst.gst_element_set_state(pipeline, PLAYING)
has_left.wait()
sys.exit(7)
