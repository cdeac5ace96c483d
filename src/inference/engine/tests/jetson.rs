//! What a discrete GPU can show of Jetson's ways.

use std::sync::atomic::Ordering;

use crate::foreign::cuda::{Device, Stream};
use crate::foreign::deepstream::{Copier, Kind, OwnSurface, Shape};
use crate::foreign::fault;
use crate::inference::engine::tests::common::*;
use crate::support::backend::Backend::Gpu;
use crate::support::colours::*;
use crate::values::image::{Hardware, Image};

/// The bytes of each row of each channel: their address and their length.
fn rows(image: &Image) -> Vec<(u64, usize)> {
    let rows = image.channels.iter().flat_map(|channel| {
        let bytes = (channel.width - 1) * channel.step + channel.sample.bytes();
        (0..channel.height).map(move |y| {
            (
                channel.address + u64::from(y * channel.pitch),
                bytes as usize,
            )
        })
    });
    rows.collect()
}

fn download(stream: &Stream, image: &Image) -> Vec<Vec<u8>> {
    let read = |(address, bytes)| {
        let mut row = vec![0; bytes];
        // SAFETY: the row lies in the surface, and both outlive the wait.
        unsafe { stream.copy(row.as_mut_ptr() as u64, address, bytes) }.unwrap();
        stream.synchronize().unwrap();
        row
    };
    rows(image).into_iter().map(read).collect()
}

#[test]
#[ignore = "needs a GPU and libnvbufsurftransform"]
fn gpu_the_real_transform_copies_every_sample() {
    gst::init().unwrap();
    let device = Device::open(0).unwrap();
    let stream = Stream::new(device).unwrap();
    let mut random = rand_mt::Mt::new(1);
    let mut copier = Copier::new(0, Hardware::Default).unwrap();
    let mut wrong = Vec::new();
    // NV12 of BT.601 and of BT.709, I420, RGBA and grey.
    for format in [6, 33, 2, 19, 1] {
        for [width, height] in [[320, 240], [1920, 1080], [322, 14], [321, 241]] {
            let shape = Shape {
                width,
                height,
                format,
            };
            let mut source = OwnSurface::new(device, Kind::Device, shape).unwrap();
            let image = source.expose().unwrap().image;
            for span in image.spans() {
                let noise = Vec::from_iter(span.clone().map(|_| random.next_u32() as u8));
                // SAFETY: the span lies in the surface, and both outlive the wait.
                unsafe { stream.copy(span.start, noise.as_ptr() as u64, noise.len()) }.unwrap();
                stream.synchronize().unwrap();
            }
            let canvas = copier.canvas(shape).unwrap();
            // SAFETY: both surfaces are ours.
            unsafe { copier.fill(&[(source.opaque(), &canvas)]) }.unwrap();
            if download(&stream, &canvas.frame().image) != download(&stream, &image) {
                wrong.push(shape);
            }
        }
    }
    assert_eq!(wrong, []);
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_results_that_are_written_in_place_are_the_same() {
    in_own_process(|| {
        let segmenter = "onnx-file=echo.onnx network-type=2 num-detected-classes=3 batch-size=2";
        let run = |keys: &str| {
            let mut rig = playing(Gpu, &[keys], &caps());
            Vec::from_iter((0..12).map(|it| results(&rig.process(picture(&RGB[it % 3..])))))
        };
        let [maps, tensors] = [segmenter, MEANS].map(run);
        fault::IS_INTEGRATED.store(true, Ordering::Relaxed);
        assert_eq!(run(segmenter), maps);
        for (in_place, copied) in run(MEANS).iter().zip(&tensors) {
            let tensor = &in_place.outputs.tensors[0];
            assert_eq!(tensor.data, copied.outputs.tensors[0].data);
            assert_eq!(tensor.device, tensor.data[..].as_ptr() as u64);
        }
    });
}
