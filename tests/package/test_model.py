"""rsinfer.Model."""

import json
import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import rsinfer

from .support import BLUE, COLOURS, GREEN, MODELS, RED, ROOT, STAND_INS, InFolder, plain, spots

DETR = ROOT / "out/models/detr-resnet-50.onnx"


class Models(InFolder):
    def test_a_photograph_gives_the_commands_results_as_a_path_and_as_an_array(self) -> None:
        path = ROOT / "out/pictures/coffee.png"
        line = self.call("rsinfer", "run", "--model", DETR, "--backend=cpu", path, "--json", "-")
        expected = json.loads(line)["objects"]
        self.assertIn("cup", [it["label"] for it in expected])
        for found in rsinfer.Model(DETR, backend="cpu")([path, np.asarray(Image.open(path))]):
            self.assertEqual(found.labels, [it["label"] for it in expected])
            assert_allclose(found.scores, [it["confidence"] for it in expected], atol=1e-6)
            sizes = found.boxes[:, 2:] - found.boxes[:, :2]
            boxes = np.hstack([found.boxes[:, :2], sizes])
            assert_allclose(boxes, [it["box"] for it in expected], atol=1e-3)

    def test_every_form_of_a_picture_gives_the_same(self) -> None:
        model, red = spots(), plain(RED, 97, 63)
        with_alpha = np.dstack([red, np.full((63, 97), 9, np.uint8)])
        for found in [
            model(red),
            model(self.save("caf\udce9 #1.ppm", red)),
            model(red[..., ::-1], order="bgr"),
            model(red.transpose(2, 0, 1).copy()),
            model(plain(RED, 194, 126)[::2, ::-2]),
            model(with_alpha),
            model([Image.fromarray(red).convert("P")])[0],
        ]:
            self.assertEqual((found.labels, found.size), (["red"], (97, 63)))
            assert_allclose(found.scores, [1], atol=1e-5)
        self.assertEqual(len(model(np.full((8, 8), 255, np.uint8))), 3)

    def test_files_of_other_programs_keep_their_colours(self) -> None:
        model, blue = spots(), Image.fromarray(plain(BLUE, 97, 63))
        blue.convert("CMYK").save(self.folder / "print.jpg")
        blue.save(self.folder / "packed.tif", compression="tiff_lzw")
        blue.convert("P").save(self.folder / "palette.bmp")
        blue.save(self.folder / "phone.jpg", "MPO", save_all=True, append_images=[blue.rotate(45)])
        for found in model(list(self.folder.iterdir())):
            self.assertEqual((found.labels, found.size), (["blue"], (97, 63)))
        with self.assertRaisesRegex(TypeError, "8 bits"):
            model([Image.fromarray(np.full((8, 8), 300, np.uint16))])

    def test_settings_for_videos_leave_out_no_picture(self) -> None:
        for model in [spots(interval=3), spots(keys="interval=3"), spots(live=True)]:
            found = model([plain(RED)] * 12 + [self.save("red.ppm", plain(RED))] * 2)
            self.assertEqual([it.labels for it in found], [["red"]] * 14)

    def test_a_picture_that_goes_with_its_worker_is_an_error_and_not_empty(self) -> None:
        for picture in [plain(RED), self.save("red.ppm", plain(RED))]:
            with spots(isolation="process", keys="worker-timeout=1") as model:
                self.call("pkill", "--signal=STOP", f"--parent={os.getpid()}", "rsinfer")
                with self.assertWarnsRegex(RuntimeWarning, "worker is restarted"):
                    self.assertRaisesRegex(rsinfer.Error, "results were lost", model, picture)
                    self.assertEqual(model(picture).labels, ["red"])

    def test_arguments_of_the_wrong_kind_are_named(self) -> None:
        with self.assertRaisesRegex(TypeError, "not a dictionary"):
            spots(keys={"topk": 1})
        with self.assertRaisesRegex(TypeError, "is a Model"):
            next(rsinfer.stream("street.mp4", "yolo.onnx"))

    def test_a_batch_keeps_its_order_whatever_its_sizes(self) -> None:
        model = spots(batch_size=4)
        colours = [RED, GREEN, BLUE]
        mixed = [plain(colours[it % 3], 20 + it // 7 * 2) for it in range(300)]
        self.assertEqual([it.classes[0] for it in model(mixed)], [it % 3 for it in range(300)])
        self.assertEqual(len(model(np.stack(mixed[:5]))), 5)  # type: ignore[arg-type]
        self.assertEqual(model([]), [])
        with ThreadPoolExecutor(4) as threads:
            classes = [it.classes[0] for it in threads.map(model, mixed[:60])]
        self.assertEqual(classes, [it % 3 for it in range(60)])

    def test_masks_keypoints_and_angles_reach_supervision(self) -> None:
        def run(task: str) -> rsinfer.Results:
            model = rsinfer.Model(STAND_INS / f"yolo11n-{task}.onnx", backend="cpu")
            return model(plain(RED, 192, 192))

        detections = run("seg").to_supervision()
        assert_allclose(detections.xyxy, [[56, 64, 136, 128]])
        self.assertEqual(list(detections["class_name"]), ["person"])
        expected = np.zeros((1, 192, 192), bool)
        expected[0, 64:128, 56:136] = True
        assert_array_equal(detections.mask, expected)
        assert_allclose(run("pose").keypoints, [[[96, 96, 0.75]] * 17])
        corners = run("obb").to_supervision()["xyxyxyxy"][0]
        assert_allclose(corners[1] - corners[0], 80 * np.array([np.cos(0.25), np.sin(0.25)]), 1e-4)
        self.assertEqual(len(spots()(plain((0, 0, 0))).to_supervision()), 0)

    def test_a_cascade_classifies_and_kept_tensors_never_stop_the_model(self) -> None:
        self.assertEqual(
            spots().then(MODELS / "means.onnx", **COLOURS)(plain(BLUE)).texts, ["blue"]
        )
        keys = ["auto-inc-mem=0", "tensor-meta-pool-size=1"]
        raw = rsinfer.Model(MODELS / "means.onnx", decoder="raw", scale=1, backend="cpu", keys=keys)
        kept = raw([plain((it, 0, 0)) for it in range(100)])
        assert_allclose([it.tensors["output"][0] for it in kept], range(100), atol=1e-3)

    def test_errors_are_the_elements_own_and_leave_the_model_usable(self) -> None:
        with self.assertRaisesRegex(rsinfer.Error, "absent.onnx"):
            rsinfer.Model("absent.onnx", backend="cpu")
        with self.assertRaisesRegex(rsinfer.Error, "Is it 'threshold'"):
            spots(treshold=0.5)
        with self.assertRaisesRegex(rsinfer.Error, "nearest that it can be is 1"):
            spots(batch_size=0)
        with self.assertWarnsRegex(RuntimeWarning, "qos"):
            model = spots(qos=True)
        (self.folder / "noise.jpg").write_bytes(b"\xa5" * 3000)
        for bad, kind, words in [
            (self.folder / "absent.png", rsinfer.Error, "No such file"),
            (self.folder / "noise.jpg", rsinfer.Error, "Could not determine type"),
            (self.video(3), rsinfer.Error, "rsinfer.stream"),
            (plain(RED) / 255, TypeError, "uint8"),
            (plain(RED, 0), ValueError, "not 0x64"),
            (plain(RED, 20, 3), ValueError, "layout="),
            (np.broadcast_to(np.uint8(0), (30000, 30000, 3)), ValueError, "not 30000x30000"),
            (None, TypeError, "NoneType"),
        ]:
            with self.assertRaisesRegex(kind, words):
                model([bad])
            self.assertEqual(model(plain(GREEN, 20, 3), layout="hwc").labels, ["green"])

    def test_it_reaches_a_spawned_process_and_refuses_a_forked_one(self) -> None:
        model = rsinfer.Model(STAND_INS / "yolo11n-seg.onnx", backend="cpu")
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            found = pool.apply_async(model, [plain(RED)]).get(60)
        assert_array_equal(found.masks, model(plain(RED)).masks)
        pool = multiprocessing.get_context("fork").Pool(1)
        with pool, self.assertRaisesRegex(rsinfer.Error, "spawn"):
            pool.apply_async(spots).get(60)

    def test_other_threads_run_while_it_infers(self) -> None:
        model = rsinfer.Model(DETR, backend="cpu")
        call = threading.Thread(target=model, args=[plain(RED)])
        call.start()
        ticks = [time.monotonic()]
        while call.is_alive():
            time.sleep(0.005)
            ticks.append(time.monotonic())
        self.assertLess(np.diff(ticks).max(), (ticks[-1] - ticks[0]) / 3)
