"""PyTorch's arrays in, and the engine's tensors out. They need a GPU, TensorRT and PyTorch."""

import gc
import importlib.util
import unittest
from typing import Any

from numpy.testing import assert_allclose

import rsinfer

from .support import BLUE, MODELS, RED, InFolder, plain, spots

HAS_TORCH = importlib.util.find_spec("torch") is not None
if HAS_TORCH:
    import torch


@unittest.skipUnless(HAS_TORCH and torch.cuda.is_available(), "needs a GPU and PyTorch")
class Gpu(InFolder):
    def test_arrays_on_the_gpu_give_the_results_of_those_on_the_host(self) -> None:
        echo = MODELS.parent / "parity/models/echo.onnx"
        torch.manual_seed(1)
        rgba = torch.randint(0, 256, (63, 97, 4), dtype=torch.uint8, device="cuda")
        rgb = rgba[..., :3].contiguous()
        planar = rgb.permute(2, 0, 1).contiguous()
        forms = [
            rgb,
            rgba,
            rgba[..., :3],
            rgb[5:40, 7:50],
            planar,
            planar.permute(1, 2, 0),
            planar[1],
        ]
        for backend in ["tensorrt", "cpu"]:
            model = rsinfer.Model(echo, decoder="raw", scale=1, backend=backend, batch_size=4)
            for order in ("rgb", "bgr"):
                expected = model([it.cpu() for it in forms], order=order)
                for found, wanted in zip(model(forms, order=order), expected, strict=True):
                    self.assertGreater(wanted.tensors["output"].std(), 10)
                    assert_allclose(found.tensors["output"], wanted.tensors["output"])
        self.assertEqual(len(model(torch.stack([planar] * 5))), 5)
        with self.assertRaisesRegex(rsinfer.Error, "contiguous"):
            model(rgb[:, ::2])

    def test_it_waits_for_the_stream_that_writes_the_array(self) -> None:
        model = spots(backend="tensorrt")
        red, picture = (torch.from_numpy(plain(it)).cuda() for it in [RED, BLUE])
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(500_000_000)
            picture.copy_(red)
            self.assertEqual(model(picture).labels, ["red"])

    def test_a_probes_tensors_go_to_pytorch_and_outlive_the_pipeline(self) -> None:
        from .pipelines import play

        tensors = []

        def keep(_pad: object, info: Any) -> None:
            [frame] = rsinfer.results(info.get_buffer())
            on_gpu = frame.device_tensors["output"]
            tensors.append(torch.from_dlpack(on_gpu))
            self.assertEqual(tensors[-1].data_ptr(), torch.from_dlpack(on_gpu).data_ptr())

        source = "videotestsrc pattern=blue num-buffers=20 ! video/x-raw,format=RGBA"
        model = f'model="{MODELS}/means.onnx" decoder=raw scale=1 backend=tensorrt'
        play(f"{source} ! rsinfer name=infer {model} ! fakesink", infer=keep)
        gc.collect()
        self.assertTrue(all(it.is_cuda for it in tensors))
        assert_allclose(torch.stack(tensors).cpu(), [BLUE] * 20, atol=0.01)
