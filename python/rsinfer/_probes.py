"""The results on a buffer of the user's own pipeline."""

import contextlib
from collections.abc import Iterator
from typing import Any

from . import _native
from ._results import Results


def results(buffer: Any) -> list[Results]:
    """The results of each frame of a `Gst.Buffer`: one, or as many as nvstreammux has batched.

    Tensors and maps are read-only views, which stay valid after the buffer is gone.
    """
    frames = _native.read(_address(buffer, "Buffer"))
    return [Results(fields, copy=False) for fields in frames]


@contextlib.contextmanager
def edit(pad: Any, info: Any) -> Iterator[list[Results]]:
    """As `results`, given a probe's own arguments. Changes to the objects then go to the buffer.

    After an exception, the buffer stays as it was.
    """
    session = _native.Edit(_address(info, "PadProbeInfo"), _frame_size(pad))
    frames = [Results(fields, copy=False) for fields in session.frames()]
    yield list(frames)
    session.commit([frame._changes() for frame in frames])


def _address(struct: object, name: str) -> int:
    """PyGObject's hash of a struct is its address."""
    kinds = [(kind.__module__, kind.__name__) for kind in type(struct).__mro__]
    if ("gi.repository.Gst", name) not in kinds:
        raise TypeError(f"this takes a Gst.{name}, not {type(struct).__name__}")
    return hash(struct)


def _frame_size(pad: Any) -> tuple[int, int] | None:
    caps = pad.get_current_caps()
    if caps is None:
        return None
    fields = caps.get_structure(0)
    (has_width, width), (has_height, height) = fields.get_int("width"), fields.get_int("height")
    return (width, height) if has_width and has_height else None
