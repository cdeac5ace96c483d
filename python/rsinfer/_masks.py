"""Stretches an object's grid of probabilities over its box."""

import numpy as np
from numpy.typing import NDArray


def paint(
    canvas: NDArray[np.bool_],
    cells: NDArray[np.float32],
    threshold: float,
    box: NDArray[np.float32],
) -> None:
    """Marks the pixels whose centres are in the box and in the object."""
    left, top, right, bottom = box.tolist()
    rows, cells = _stretch(cells, top, bottom, canvas.shape[0])
    columns, cells = _stretch(cells.T, left, right, canvas.shape[1])
    canvas[rows, columns] = threshold < cells.T


def _stretch(
    cells: NDArray[np.float32], start: float, end: float, length: int
) -> tuple[slice, NDArray[np.float32]]:
    """Interpolates along the first axis, for the pixels from `start` to `end` within `length`."""
    first, stop = np.clip(np.ceil([start - 0.5, end - 0.5]), 0, length).astype(int).tolist()
    centres = np.arange(first, stop) + 0.5
    places = np.clip((centres - start) / (end - start) * len(cells) - 0.5, 0, len(cells) - 1)
    before = places.astype(int)
    after = np.minimum(before + 1, len(cells) - 1)
    share = (places - before).astype(np.float32)[:, None]
    return slice(first, stop), cells[before] * (1 - share) + cells[after] * share
