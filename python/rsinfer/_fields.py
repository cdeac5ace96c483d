"""What the native module gives and takes. src/front/python/ has the other side."""

from typing import TypedDict

from ._native import DeviceTensor, Memory


class TensorFields(TypedDict):
    name: str
    component: int
    kind: str
    shape: list[int]
    host: Memory | None
    device: DeviceTensor | None


class OutputFields(TypedDict):
    attributes: list[tuple[str | None, int, float, int]]
    maps: list[tuple[str, list[int], list[float], Memory]]
    embedding: Memory | None
    tensors: list[TensorFields]


class ObjectFields(TypedDict):
    corners: list[float]
    angle: float
    score: float
    class_id: int
    label: str | None
    component: int
    parent: int | None
    track: int
    carried: bool
    zones: list[str]
    keypoints: list[list[float]]
    mask: tuple[list[int], float, Memory] | None
    outputs: OutputFields


class EventFields(TypedDict):
    kind: str
    zone: str
    track: int
    label: str | None
    seconds: float | None


class FrameFields(TypedDict):
    size: list[int]
    source: int
    number: int | None
    time: float | None
    inferred: bool
    objects: list[ObjectFields]
    outputs: OutputFields
    zones: list[tuple[str, int, int, int]]
    events: list[EventFields]
    pixels: Memory | None


class Wanted(TypedDict):
    origin: int | None
    corners: list[float] | None
    score: float
    class_id: int
    label: str | None
    track: int
    component: int
