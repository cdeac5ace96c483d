"""What models say of a frame or an object, apart from the objects in it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._fields import OutputFields
from ._native import DeviceTensor, Memory

FLOATS = {"fp32": "float32", "fp16": "float16"}


class Attribute(NamedTuple):
    """A classifier's choice, or a line of text as its `label`."""

    label: str | None
    class_id: int
    score: float
    component: int


class Map(NamedTuple):
    """A grid that is stretched over `box`, which includes any padding."""

    values: NDArray[Any]
    box: tuple[float, ...]


def array(memory: Memory, dtype: DTypeLike, shape: Sequence[int], copy: bool) -> NDArray[Any]:
    view = np.asarray(memory).view(dtype).reshape(shape)
    return view.copy() if copy else view


class Outputs:
    """Where several models give one kind of map or an embedding, it is that of the last."""

    def __init__(self, fields: OutputFields, copy: bool) -> None:
        self.attributes = [Attribute(*values) for values in fields["attributes"]]
        maps = {
            kind: Map(
                array(cells, "int32" if kind == "classes" else "float32", shape, copy), (*box,)
            )
            for kind, shape, box, cells in fields["maps"]
        }
        self.class_map = maps.get("classes")
        self.depth = maps.get("depth")
        self.matte = maps.get("matte")
        vector = fields["embedding"]
        self.embedding: NDArray[np.float32] | None = (
            None if vector is None else array(vector, "float32", [-1], copy)
        )
        self.tensors: dict[str, NDArray[Any]] = {}
        self.device_tensors: dict[str, DeviceTensor] = {}
        owners: dict[str, int] = {}
        for tensor in fields["tensors"]:
            name, component = tensor["name"], tensor["component"]
            if owners.setdefault(name, component) != component:
                name = f"{name}@{component}"
            if tensor["host"] is not None:
                dtype = FLOATS.get(tensor["kind"], tensor["kind"])
                self.tensors[name] = array(tensor["host"], dtype, tensor["shape"], copy)
            if tensor["device"] is not None and not copy:
                self.device_tensors[name] = tensor["device"]

    @property
    def text(self) -> str | None:
        """The label of the last model's most confident attribute: a class, or what was read."""
        if not self.attributes:
            return None
        last = self.attributes[-1].component
        own = [attribute for attribute in self.attributes if attribute.component == last]
        return max(own, key=lambda attribute: attribute.score).label
