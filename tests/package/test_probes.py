"""rsinfer.results and rsinfer.edit, with and without DeepStream's batch meta."""

import gc
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

import rsinfer

from .pipelines import Probe, add_batch_meta, play
from .support import MODELS, InFolder

CAPS = "video/x-raw,format=BGRx,width=96,height=64"
SOURCE = f"videotestsrc pattern=green num-buffers=4 ! {CAPS} ! identity name=source"
MODEL = f'rsinfer backend=cpu labels="{MODELS}/spot-labels.txt" model="{MODELS}/'
SPOTS = f'{MODEL}spots.onnx" unique-id=1 decoder=rows'
RAW = f'{MODEL}spots.onnx" unique-id=1 decoder=raw'
COLOURS = f'{MODEL}means.onnx" unique-id=2 decoder=classifier scale=0.003 process-mode=secondary'


class PlainVideo(InFolder):
    def mux(self, pad: Any, info: Any) -> None:
        """Plain video has no muxer."""

    def play(self, line: str, **probes: Probe) -> list[rsinfer.Results]:
        """Gives the results that reach the end, once the pipeline is gone."""
        frames: list[rsinfer.Results] = []

        def end(_pad: Any, info: Any) -> None:
            frames.extend(rsinfer.results(info.get_buffer()))

        whole = f"{SOURCE} ! {line} ! identity name=end ! fakesink"
        play(whole, source=self.mux, end=end, **probes)
        gc.collect()
        self.assertEqual(len(frames), 4)
        return frames

    def test_views_are_no_copies_and_outlive_the_pipeline(self) -> None:
        def probe(_pad: Any, info: Any) -> None:
            first, second = (rsinfer.results(info.get_buffer())[0] for _ in range(2))
            self.assertTrue(np.shares_memory(first.tensors["output"], second.tensors["output"]))

        for frame in self.play(f"{SPOTS} name=first output-tensor-meta=true", first=probe):
            self.assertEqual(frame.labels, ["green"])
            assert_allclose(frame.boxes, [[0, 16, 48, 32]])
            assert_allclose(frame.tensors["output"][:, 4], [0, 1, 0], atol=1e-5)
            self.assertFalse(frame.tensors["output"].flags.writeable)

    def test_a_decoder_in_numpy_feeds_the_tracker_and_a_secondary(self) -> None:
        def decode(pad: Any, info: Any) -> None:
            with rsinfer.edit(pad, info) as frames:
                if frames[0].tensors:
                    rows = frames[0].tensors["output"]
                    rows = rows[rows[:, 4] > 0.5]
                    frames[0].add(rows[:, :4] * [12, 8, 12, 8], rows[:, 4], rows[:, 5], "spot")

        frames = self.play(f"{RAW} name=raw interval=1 ! rsinfertrack ! {COLOURS}", raw=decode)
        self.assertEqual([it.carried[0] for it in frames], [False, True] * 2)
        for frame in frames:
            assert_allclose(frame.boxes, [[0, 16, 48, 32]], atol=0.01)
            self.assertEqual((frame.labels, frame.texts), (["spot"], ["green"]))
            self.assertEqual([*frame.tracks, *frame.classes, *frame.components], [1, 1, 1])

    def test_objects_are_changed_and_removed_and_keep_their_classes(self) -> None:
        def add(pad: Any, info: Any) -> None:
            with rsinfer.edit(pad, info) as [frame]:
                frame.add([[1, 2, 30, 40], [50, 2, 70, 40]], 0.5, [7, 8], ["a", "b"])

        def change(pad: Any, info: Any) -> None:
            with rsinfer.edit(pad, info) as [frame]:
                frame.remove(frame.classes == 7)
                row = frame.labels.index("b")
                frame.boxes[row] += 1
                frame.labels[row], frame.scores[row], frame.tracks[row] = "bé", 0.25, 9

        line = f"{SPOTS} name=first ! {COLOURS} name=second"
        for frame in self.play(line, first=add, second=change):
            self.assertEqual(set(frame.labels), {"green", "bé"})
            row = frame.labels.index("bé")
            assert_allclose(frame.boxes[row], [51, 3, 71, 41])
            self.assertEqual((frame.scores[row], frame.tracks[row]), (0.25, 9))
            self.assertEqual(frame.texts, ["green", "green"])

    def test_a_frames_class_is_no_object_and_outlasts_an_edit(self) -> None:
        def clear(pad: Any, info: Any) -> None:
            with rsinfer.edit(pad, info) as [frame]:
                frame.remove(np.ones(len(frame), bool))

        for frame in self.play(f"{COLOURS} process-mode=primary name=first", first=clear):
            self.assertEqual((frame.text, len(frame), frame.size), ("green", 0, (96, 64)))

    def test_a_bad_change_is_refused_whole(self) -> None:
        def spoil(pad: Any, info: Any) -> None:
            for box in [[0, 0, np.nan, 5], [10, 10, 5, 20]]:
                with (
                    self.assertRaisesRegex(ValueError, "left, top"),
                    rsinfer.edit(pad, info) as all_,
                ):
                    all_[0].remove([0])
                    all_[0].add(box)
            with self.assertRaisesRegex(TypeError, "Gst.Buffer"):
                rsinfer.results(info)

        for frame in self.play(f"{SPOTS} name=first", first=spoil):
            self.assertEqual(frame.labels, ["green"])


class Batches(PlainVideo):
    def mux(self, pad: Any, info: Any) -> None:
        add_batch_meta(pad, info)

    def test_the_results_are_in_the_batch_meta(self) -> None:
        def probe(_pad: Any, info: Any) -> None:
            self.assertIsNone(info.get_buffer().get_custom_meta("RsInferMeta"))

        self.assertEqual(self.play(f"{SPOTS} name=first", first=probe)[0].number, 0)


class Overlay(InFolder):
    def test_an_added_object_is_drawn_on_a_buffer_that_others_hold(self) -> None:
        held, pictures = [], []

        def add(pad: Any, info: Any) -> None:
            held.append(info.get_buffer())
            with rsinfer.edit(pad, info) as [frame]:
                frame.add([20, 20, 80, 60])

        def end(_pad: Any, info: Any) -> None:
            pixels = info.get_buffer().extract_dup(0, 96 * 64 * 4)
            pictures.append(np.frombuffer(pixels, np.uint8).reshape(64, 96, 4)[..., :3])

        play(
            f"{SOURCE} ! rsinferoverlay ! {CAPS} ! identity name=end ! fakesink",
            source=add,
            end=end,
        )
        self.assertEqual(list(pictures[0][50, 10]), [0, 255, 0])
        self.assertNotEqual(list(pictures[0][50, 20]), [0, 255, 0])
        self.assertEqual(len(rsinfer.results(held[0])[0]), 0)
