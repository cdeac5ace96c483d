"""`rsinfer eval` against pycocotools, and rsinfertrack against the trackers package."""

import contextlib
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import motmetrics
import numpy as np
import supervision
import trackers
from numpy.typing import NDArray
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import rsinfer

from .pipelines import play
from .support import ROOT, InFolder

DETR = ROOT / "out/models/detr-resnet-50.onnx"
FIGURES = ["mAP", "mAP50", "mAP75", "mAP-small", "mAP-medium", "mAP-large"]
# Each frame's ids, and their boxes as left, top, width and height.
Tracks = list[tuple[NDArray[Any], NDArray[Any]]]


class Eval(InFolder):
    def pictures(self) -> Iterator[Path]:
        for name in ["astronaut", "chelsea", "coffee"]:
            picture = Image.open(ROOT / f"out/pictures/{name}.png").convert("RGB")
            for scale in [1, 4]:
                path = self.folder / f"{name}{scale}.jpg"
                picture.reduce(scale).save(path)
                yield path

    def model_labelled(self) -> dict[str, list[Any]]:
        """Some of the model's own objects, shaken, with crowds and with objects that it misses."""
        random = np.random.default_rng(1)
        model = rsinfer.Model(DETR, backend="cpu", threshold=0.001)
        images: list[Any] = []
        annotations: list[Any] = []
        names = {}
        for image_id, path in zip([9, 4, 7, 1, 8, 2], self.pictures(), strict=True):
            found = model(path)
            images.append({"id": image_id, "file_name": path.name})
            for box, class_id, label in zip(found.boxes, found.classes, found.labels, strict=True):
                if random.random() < 0.6 or label in (None, "N/A"):
                    continue
                size = box[2:] - box[:2]
                bounds = np.abs([*box[:2], *size] + random.normal(0, 0.06, 4) * [*size, *size])
                names[int(class_id)] = label
                annotation = {"id": len(annotations) + 1, "image_id": image_id}
                shape = {"bbox": bounds.tolist(), "area": 0.7 * bounds[2] * bounds[3]}
                kind = {"category_id": int(class_id), "iscrowd": int(random.random() < 0.1)}
                annotations.append(annotation | shape | kind)
        categories = [{"id": key, "name": name} for key, name in names.items()]
        return {"images": images, "annotations": annotations, "categories": categories}

    def test_its_figures_are_those_of_pycocotools(self) -> None:
        (self.folder / "truth.json").write_text(json.dumps(self.model_labelled()))
        outputs = ["--json", "figures.json", "--detections", "found.json"]
        self.call("rsinfer", "eval", "truth.json", "--model", DETR, "--backend=cpu", *outputs)
        ours = json.loads((self.folder / "figures.json").read_text())["runs"][0]

        with contextlib.redirect_stdout(io.StringIO()):
            truth = COCO(self.folder / "truth.json")
            theirs = COCOeval(truth, truth.loadRes(str(self.folder / "found.json")), "bbox")
            theirs.evaluate()
            theirs.accumulate()
            theirs.summarize()
        print(f"mAP {ours['mAP']:.6f}, and pycocotools' {theirs.stats[0]:.6f}")
        self.assertTrue(0.05 < ours["mAP"] < 0.9)
        np.testing.assert_allclose([ours[it] for it in FIGURES], theirs.stats[:6], atol=1e-9)
        by_class = theirs.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
        ours_by_class = [it["AP"] for it in ours["classes"]]
        np.testing.assert_allclose(ours_by_class, by_class[by_class >= 0], atol=1e-9)


def read_sequence(name: str, file: str) -> Tracks:
    """One of MOTChallenge's, which motmetrics brings."""
    rows = np.loadtxt(Path(motmetrics.__file__).parent / "data" / name / file, delimiter=",")
    frames = [rows[rows[:, 0] == it] for it in range(1, int(rows[:, 0].max()) + 1)]
    return [(frame[:, 1], frame[:, 2:6]) for frame in frames]


def corners(boxes: NDArray[Any]) -> NDArray[Any]:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def tracked(ids: NDArray[Any], xyxy: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    return ids[ids >= 0], supervision.xyxy_to_xywh(xyxy[ids >= 0])


def our_tracks(detections: Tracks) -> Tracks:
    frames, tracks = iter(detections), []

    def detect(pad: Any, info: Any) -> None:
        with rsinfer.edit(pad, info) as [frame]:
            frame.add(corners(next(frames)[1]), 0.9)

    def note(_pad: Any, info: Any) -> None:
        [frame] = rsinfer.results(info.get_buffer())
        tracks.append(tracked(frame.tracks, frame.boxes))

    source = f"videotestsrc name=source num-buffers={len(detections)}"
    line = f"{source} ! video/x-raw,width=640,height=480 ! rsinfertrack name=track ! fakesink"
    play(line, source=detect, track=note)
    return tracks


def their_tracks(detections: Tracks) -> Tracks:
    tracker, tracks = trackers.ByteTrackTracker(), []
    for _, boxes in detections:
        scores = np.full(len(boxes), 0.9)
        found = tracker.update(supervision.Detections(corners(boxes), confidence=scores))
        tracks.append(tracked(found.tracker_id, found.xyxy))
    return tracks


def idf1_and_mota(truth: Tracks, tracks: Tracks) -> NDArray[Any]:
    tally = motmetrics.MOTAccumulator(auto_id=True)
    for (true_ids, true_boxes), (ids, boxes) in zip(truth, tracks, strict=True):
        overlaps = supervision.box_iou_batch(corners(true_boxes), corners(boxes))
        tally.update(true_ids, ids, np.where(overlaps >= 0.5, 1 - overlaps, np.nan))
    figures = motmetrics.metrics.create().compute(tally, metrics=["idf1", "mota"])
    return np.array(100 * figures.to_numpy()[0])


class Tracker(InFolder):
    def test_it_is_within_a_point_of_the_trackers_package(self) -> None:
        for name in ["TUD-Campus", "TUD-Stadtmitte"]:
            truth, detections = read_sequence(name, "gt.txt"), read_sequence(name, "test.txt")
            ours = idf1_and_mota(truth, our_tracks(detections))
            theirs = idf1_and_mota(truth, their_tracks(detections))
            print(f"{name}: IDF1 and MOTA {ours.round(1)}, and trackers' {theirs.round(1)}")
            self.assertTrue((ours >= theirs - 1).all() and (ours > 40).all())
