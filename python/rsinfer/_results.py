"""One frame's results, with a row for each object."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _masks
from ._fields import FrameFields, ObjectFields, OutputFields, Wanted
from ._outputs import Outputs, array

if TYPE_CHECKING:
    import supervision

NO_OUTPUTS = OutputFields(attributes=[], maps=[], embedding=None, tensors=[])


class Zone(NamedTuple):
    """The objects in an area now, and all that have gone in and out of it or across a line."""

    inside: int
    total_in: int
    total_out: int


class Event(NamedTuple):
    kind: str
    zone: str
    track: int
    label: str | None
    seconds: float | None


class _Row(NamedTuple):
    """The parts of an object that cannot be changed."""

    origin: int | None
    fields: ObjectFields
    outputs: Outputs
    mask: tuple[NDArray[np.float32], float] | None


class Results(Outputs):
    """Boxes are left, top, right and bottom, in pixels of a frame of `size`."""

    def __init__(self, fields: FrameFields, copy: bool) -> None:
        super().__init__(fields["outputs"], copy)
        width, height = fields["size"]
        self.size = (width, height)
        self.source = fields["source"]
        self.number = fields["number"]
        self.time = fields["time"]
        self.inferred = fields["inferred"]
        self.zones = {name: Zone(*counts) for name, *counts in fields["zones"]}
        self.events = [Event(**event) for event in fields["events"]]
        pixels = fields["pixels"]
        self.image: NDArray[np.uint8] | None = (
            None if pixels is None else array(pixels, "uint8", [height, width, 3], copy)
        )

        self._rows: list[_Row] = []
        self._carriers: list[_Row] = []
        for index, found in enumerate(fields["objects"]):
            row = _read_row(index, found, copy)
            if _carries_the_frames_classes(row, fields):
                self._carriers.append(row)
                self.attributes += row.outputs.attributes
            else:
                self._rows.append(row)
        objects = [row.fields for row in self._rows]
        self.boxes = np.array([it["corners"] for it in objects], np.float32).reshape(-1, 4)
        self.scores = np.array([it["score"] for it in objects], np.float32)
        self.classes = np.array([it["class_id"] for it in objects], np.int32)
        self.tracks = np.array([it["track"] for it in objects], np.int64)
        self.labels = [it["label"] for it in objects]
        tensors = fields["outputs"]["tensors"]
        self._decoded_component = tensors[-1]["component"] if tensors else 0
        self._searchers: list[int] = []

    def __len__(self) -> int:
        return len(self._rows)

    def __bool__(self) -> bool:
        """A classifier's results have no objects, and are not nothing."""
        return True

    def __repr__(self) -> str:
        found = [
            label or f"class {id_}" for label, id_ in zip(self.labels, self.classes, strict=True)
        ]
        found += [it.label or f"class {it.class_id}" for it in self.attributes]
        return f"<Results of {self.size[0]}x{self.size[1]}: {', '.join(found) or 'no objects'}>"

    @property
    def angles(self) -> NDArray[np.float32]:
        """Radians, clockwise about each box's centre."""
        return np.array([row.fields["angle"] for row in self._rows], np.float32)

    @property
    def components(self) -> NDArray[np.int32]:
        """The `unique-id` of the model that found each object."""
        return np.array([row.fields["component"] for row in self._rows], np.int32)

    @property
    def carried(self) -> NDArray[np.bool_]:
        """Whether the tracker has predicted the object, in a frame that was not inferred."""
        return np.array([row.fields["carried"] for row in self._rows], np.bool_)

    @property
    def parents(self) -> NDArray[np.int64]:
        """The row of the object that each was found in, or -1."""
        rows = {row.origin: index for index, row in enumerate(self._rows) if row.origin is not None}
        parents = [row.fields["parent"] for row in self._rows]
        return np.array([-1 if it is None else rows.get(it, -1) for it in parents], np.int64)

    @property
    def in_zones(self) -> list[list[str]]:
        """The areas that each object is in."""
        return [row.fields["zones"] for row in self._rows]

    @property
    def outputs(self) -> list[Outputs]:
        """What later models said of each object."""
        return [row.outputs for row in self._rows]

    @property
    def texts(self) -> list[str | None]:
        """The `text` of each of `outputs`."""
        return [row.outputs.text for row in self._rows]

    @property
    def keypoints(self) -> NDArray[np.float32]:
        """The x, y and score of each object's points. They are NaN where it has none."""
        most = max((len(row.fields["keypoints"]) for row in self._rows), default=0)
        points = np.full((len(self), most, 3), np.nan, np.float32)
        for own, row in zip(points, self._rows, strict=True):
            own[: len(row.fields["keypoints"])] = np.reshape(row.fields["keypoints"], (-1, 3))
        return points

    @property
    def masks(self) -> NDArray[np.bool_] | None:
        """A mask of the frame's size for each object, made anew. None if no object has one."""
        if all(row.mask is None for row in self._rows):
            return None
        masks = np.zeros((len(self), self.size[1], self.size[0]), np.bool_)
        for canvas, box, row in zip(masks, self.boxes, self._rows, strict=True):
            if row.mask is not None:
                _masks.paint(canvas, *row.mask, box)
        return masks

    def add(
        self,
        boxes: ArrayLike,
        scores: ArrayLike = 1.0,
        classes: ArrayLike = 0,
        labels: Sequence[str | None] | str | None = None,
        component: int | None = None,
    ) -> None:
        """Adds objects. One score, class or label stands for all of them.

        `component` is by default that of the frame's tensors, or else 0. With no boxes, it still
        tells a tracker that the frame has been searched.
        """
        corners = np.array(boxes, np.float32, ndmin=2) if np.size(boxes) else self.boxes[:0]
        if corners.shape[1:] != (4,):
            raise ValueError(f"boxes must have four numbers each, not the shape {corners.shape}")
        count = len(corners)
        names = [labels] * count if labels is None or isinstance(labels, str) else list(labels)
        if len(names) != count:
            raise ValueError(f"there are {count} boxes, but {len(names)} labels")
        new_scores = np.broadcast_to(np.asarray(scores, np.float32), count)
        new_classes = np.broadcast_to(np.asarray(classes, np.int32), count)
        component = self._decoded_component if component is None else component
        if component < 0:
            raise ValueError("a component is a number from 0 up")

        self.boxes = np.concatenate([self.boxes, corners])
        self.scores = np.concatenate([self.scores, new_scores])
        self.classes = np.concatenate([self.classes, new_classes])
        self.tracks = np.concatenate([self.tracks, np.full(count, -1, np.int64)])
        self.labels += names
        self._rows += [_new_row(component) for _ in range(count)]
        self._searchers.append(component)

    def remove(self, which: ArrayLike) -> None:
        """Removes the objects at these indices, or where this array of booleans is true."""
        is_kept = np.ones(len(self), np.bool_)
        if np.size(which):
            is_kept[np.asarray(which)] = False
        self.boxes, self.scores = self.boxes[is_kept], self.scores[is_kept]
        self.classes, self.tracks = self.classes[is_kept], self.tracks[is_kept]
        kept = np.flatnonzero(is_kept).tolist()
        self.labels = [self.labels[index] for index in kept]
        self._rows = [self._rows[index] for index in kept]

    def to_supervision(self) -> "supervision.Detections":
        """The objects as supervision's. They have `tracker_id` if any has a track."""
        import supervision

        names = [label or str(id_) for label, id_ in zip(self.labels, self.classes, strict=True)]
        data: dict[str, Any] = {"class_name": np.array(names, str)}
        boxes = self.boxes.copy()
        if self.angles.any():
            corners = data["xyxyxyxy"] = _turned_corners(self.boxes, self.angles)
            boxes = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
        return supervision.Detections(
            xyxy=boxes,
            mask=self.masks,
            confidence=self.scores.copy(),
            class_id=self.classes.astype(int),
            tracker_id=self.tracks.copy() if (self.tracks != -1).any() else None,
            data=data,
        )

    def _changes(self) -> tuple[list[Wanted], list[int]]:
        columns = [self.boxes, self.scores, self.classes, self.tracks, self.labels]
        if any(len(column) != len(self) for column in columns):  # type: ignore[arg-type]
            raise ValueError("change the number of objects with add() and remove() only")
        wanted = [_unchanged(row) for row in self._carriers]
        for index, row in enumerate(self._rows):
            corners = np.asarray(self.boxes[index], np.float32).tolist()
            has_moved = corners != row.fields["corners"]
            if has_moved:
                _check_box(corners)
            wanted.append(
                Wanted(
                    origin=row.origin,
                    corners=corners if has_moved else None,
                    score=float(self.scores[index]),
                    class_id=int(self.classes[index]),
                    label=self.labels[index],
                    track=int(self.tracks[index]),
                    component=row.fields["component"],
                )
            )
        return wanted, self._searchers


def _read_row(index: int, fields: ObjectFields, copy: bool) -> _Row:
    mask = None
    if fields["mask"] is not None:
        shape, threshold, cells = fields["mask"]
        mask = (array(cells, "float32", shape, copy), threshold)
    # Those two would hold the element's memory.
    rest = fields | {"outputs": NO_OUTPUTS, "mask": None}
    return _Row(index, rest, Outputs(fields["outputs"], copy), mask)


def _carries_the_frames_classes(row: _Row, frame: FrameFields) -> bool:
    """A batch meta has no place for those but an object of the frame's size."""
    is_batched = frame["number"] is not None
    is_whole = row.fields["corners"] == [0, 0, *frame["size"]]
    return is_batched and is_whole and row.fields["class_id"] == -1 and bool(row.outputs.attributes)


def _unchanged(row: _Row) -> Wanted:
    fields = row.fields
    return Wanted(
        origin=row.origin,
        corners=None,
        score=fields["score"],
        class_id=fields["class_id"],
        label=fields["label"],
        track=fields["track"],
        component=fields["component"],
    )


def _new_row(component: int) -> _Row:
    fields = ObjectFields(
        corners=[],
        angle=0.0,
        score=0.0,
        class_id=0,
        label=None,
        component=component,
        parent=None,
        track=-1,
        carried=False,
        zones=[],
        keypoints=[],
        mask=None,
        outputs=NO_OUTPUTS,
    )
    return _Row(None, fields, Outputs(NO_OUTPUTS, copy=False), None)


def _check_box(corners: list[float]) -> None:
    left, top, right, bottom = corners
    if not (np.isfinite(corners).all() and left <= right and top <= bottom):
        raise ValueError(f"a box is its finite left, top, right and bottom, not {corners}")


def _turned_corners(boxes: NDArray[np.float32], angles: NDArray[np.float32]) -> NDArray[Any]:
    start, end = boxes[:, None, :2], boxes[:, None, 2:]
    x, y = np.moveaxis((end - start) / 2 * [[-1, -1], [1, -1], [1, 1], [-1, 1]], 2, 0)
    sin, cos = np.sin(angles)[:, None], np.cos(angles)[:, None]
    corners: NDArray[Any] = np.stack([x * cos - y * sin, x * sin + y * cos], axis=2)
    corners += (start + end) / 2
    return corners
