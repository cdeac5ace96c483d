"""Works out what an array holds, and hands it to the native module."""

from typing import Any, Literal

import numpy as np

from ._native import Picture

Order = Literal["rgb", "bgr"]
Layout = Literal["hwc", "chw"]

DLPACK_CUDA = (2, 13)
CHANNELS = (1, 3, 4)
MOST_PIXELS = 1 << 28
LONGEST_SIDE = 1 << 16


def is_batch(pictures: object) -> bool:
    return isinstance(pictures, list | tuple) or len(getattr(pictures, "shape", ())) == 4


def picture(array: Any, order: Order, layout: Layout | None) -> Picture:
    if order not in ("rgb", "bgr") or layout not in ("hwc", "chw", None):
        raise ValueError('order is "rgb" or "bgr", and layout is "hwc" or "chw"')
    if hasattr(array, "getbands"):
        array, order, layout = _of_pillow(array), "rgb", "hwc"
    if not hasattr(array, "shape"):
        raise TypeError(f"a picture is an array or a path, not {type(array).__name__}")
    shape = tuple(array.shape)
    axes = _axes(shape, layout)
    sizes = [(*shape, 1)[axis] for axis in axes]
    _check(sizes)
    if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in DLPACK_CUDA:
        return Picture.on_gpu(array, axes, order == "bgr")
    pixels = np.atleast_3d(np.asarray(array))
    if pixels.dtype != np.uint8:
        raise TypeError(f"a picture must be of uint8, from 0 to 255, not of {pixels.dtype}")
    return Picture.on_host(pixels.transpose(axes).tobytes(), sizes, order == "bgr")


def _of_pillow(image: Any) -> Any:
    """Its pixels may be a palette's numbers. Deep ones would be clipped, and not scaled."""
    if image.mode.startswith(("I", "F")):
        raise TypeError(f"a picture must have 8 bits, from 0 to 255, not the mode {image.mode}")
    return np.asarray(image.convert("RGB"))


def _axes(shape: tuple[int, ...], layout: Layout | None) -> tuple[int, int, int]:
    """Those of the rows, the columns and the channels."""
    if len(shape) == 2:
        return (0, 1, 2)
    if len(shape) != 3:
        raise ValueError(f"a picture has 2 or 3 dimensions, not the shape {shape}")
    if layout is None and shape[0] in CHANNELS and shape[2] in CHANNELS:
        raise ValueError(
            f'the channels of {shape} may come first or last. Pass layout="chw" or layout="hwc"'
        )
    is_planar = layout == "chw" or (layout is None and shape[0] in CHANNELS)
    return (1, 2, 0) if is_planar else (0, 1, 2)


def _check(sizes: list[int]) -> None:
    height, width, channels = sizes
    if channels not in CHANNELS:
        raise ValueError(f"a picture has 1, 3 or 4 channels, not {channels}")
    if not (0 < width * height <= MOST_PIXELS and max(width, height) <= LONGEST_SIDE):
        raise ValueError(
            f"a picture has 1 to {MOST_PIXELS} pixels, and up to {LONGEST_SIDE} a side, "
            f"not {width}x{height}"
        )
