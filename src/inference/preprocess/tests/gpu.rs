//! The kernel against its twin. Allocations are exact, so compute-sanitizer sees any overrun.

use std::time::Instant;

use crate::description::config::{ColourFormat, InputConfig};
use crate::foreign::cuda::{Device, DeviceBuffer, Stream};
use crate::inference::preprocess::{Job, Placement, Preprocessor};
use crate::values::image::Matrix;
use crate::values::results::Rect;
use crate::values::tensor::DataType::{F16, F32, I32, U8};
use bytemuck::Zeroable;

use super::picture::{PACKINGS, Packing, Picture, noise};
use super::setup::{METHODS, Setup, centred, rect, tensor};

pub fn stream() -> Stream {
    Stream::new(Device::open(0).unwrap()).unwrap()
}

/// Pictures of every packing, with their copies on the GPU.
fn pictures(stream: &Stream) -> Vec<(Picture, DeviceBuffer)> {
    let matrices = [Matrix::Bt601, Matrix::Bt709, Matrix::Bt2020];
    let sizes = [[97, 61], [64, 130], [3, 2], [1, 1]];
    let kinds = PACKINGS
        .iter()
        .flat_map(|&packing| sizes.map(|size| (packing, size)));
    let shallow = kinds.enumerate().map(|(n, (packing, size))| {
        Picture::noise(packing, size, n as u32 % 3).with_matrix(matrices[n % 3], n % 5 == 4)
    });
    let deep = shallow.clone().enumerate().map(|(n, picture)| {
        let bits = [10, 12, 16][n % 3];
        // Some words have a bit too many.
        let word =
            |byte, index| u16::from_be_bytes([byte, index as u8]) >> 15u32.saturating_sub(bits);
        picture.deepened(bits, n % 5 == 0, word)
    });
    let upload = |picture: Picture| {
        let copy = stream.upload(&picture.bytes).unwrap();
        (picture, copy)
    };
    shallow.chain(deep).map(upload).collect()
}

/// Chooses the crops of a picture of the given size.
type Crops = fn(&Preprocessor, [u32; 2]) -> Vec<Placement>;

fn upright_crops(preprocessor: &Preprocessor, frame: [u32; 2]) -> Vec<Placement> {
    let objects: [Option<Rect>; 4] = [
        None,
        rect([10.5, 7.0, 13.0, 41.0]),
        rect([-5.0, 50.0, 300.0, 7.0]),
        rect([58.0, 55.0, 50.0, 90.0]),
    ];
    let place = |object| preprocessor.place(frame, object);
    objects.into_iter().filter_map(place).collect()
}

/// With an upright crop among them, since one launch takes both kinds.
fn turned_crops(preprocessor: &Preprocessor, frame: [u32; 2]) -> Vec<Placement> {
    let turned = super::turned::BOXES
        .into_iter()
        .filter_map(|(sides, angle)| preprocessor.place_turned(frame, rect(sides)?, angle));
    turned.chain(preprocessor.place(frame, None)).collect()
}

/// Runs one batch of the crops of every picture and a padding item, from a graph.
fn assert_twins_agree(
    stream: &Stream,
    setup: &Setup,
    pictures: &[(Picture, DeviceBuffer)],
    crops: Crops,
) {
    let preprocessor = &setup.preprocessor;
    let mut items = vec![(Job::zeroed(), Job::zeroed())];
    for (picture, copy) in pictures {
        let placements = crops(preprocessor, picture.size());
        items.extend(placements.iter().map(|placement| {
            let job = |image| preprocessor.job(&image, placement);
            (job(picture.image()), job(picture.image_at(copy.address())))
        }));
    }
    let (host, device): (Vec<Job>, Vec<Job>) = items.into_iter().unzip();

    let bytes = setup.input.bytes();
    let jobs = stream.upload(bytemuck::cast_slice(&device)).unwrap();
    let out = stream.upload(&vec![0x5A; bytes * host.len()]).unwrap();
    let kernel = preprocessor.on_device(stream, None).unwrap();
    // SAFETY: every buffer has its exact size, and outlives the download below.
    let launch = || unsafe { kernel.launch(stream, jobs.address(), host.len(), out.address()) };
    let graph = stream.capture(launch).unwrap();
    // SAFETY: as above.
    unsafe { graph.launch(stream) }.unwrap();

    let tensors = stream.download(&out).unwrap();
    for (job, tensor) in host.iter().zip(tensors.chunks(bytes)) {
        // SAFETY: the pictures are borrowed throughout.
        let twin = unsafe { setup.run_job(job) };
        let first = twin.iter().zip(tensor).position(|(a, b)| a != b);
        assert_eq!(first, None, "{}: {job:?}", preprocessor.describe());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_kernel_equals_its_twin() {
    assert_twins_agree_in_every_variant(upright_crops);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_turned_crops_equal_their_twin() {
    assert_twins_agree_in_every_variant(turned_crops);
}

fn assert_twins_agree_in_every_variant(crops: Crops) {
    let stream = stream();
    let pictures = pictures(&stream);
    for (sampling, filter) in METHODS {
        for (data_type, colour, dims, letterbox, mean_image) in [
            (F32, ColourFormat::Rgb, [3, 26, 38], false, false),
            (F32, ColourFormat::Rgb, [3, 23, 37], true, true),
            (F32, ColourFormat::Bgr, [13, 11, 3], true, false),
            (F32, ColourFormat::Grey, [1, 7, 5], false, true),
            (F16, ColourFormat::Bgr, [3, 30, 22], true, false),
            (F16, ColourFormat::Rgb, [17, 29, 3], true, true),
            (F16, ColourFormat::Grey, [1, 1, 1], true, false),
            (U8, ColourFormat::Rgb, [3, 5, 131], false, false),
            (U8, ColourFormat::Rgb, [22, 26, 3], true, false),
            (I32, ColourFormat::Rgb, [9, 14, 3], true, false),
            (U8, ColourFormat::Grey, [1, 31, 35], true, false),
        ] {
            let input = tensor(data_type, &dims);
            let channels = if colour == ColourFormat::Grey { 1 } else { 3 };
            let mut config = InputConfig {
                sampling,
                filter,
                colour,
                pad_value: 114,
                ..InputConfig::default()
            };
            if letterbox {
                config = centred(config);
            }
            if matches!(data_type, F32 | F16) {
                config.scale = 1.0 / 255.0;
                config.offsets = [1.5, 2.25, 3.1][..channels].to_vec();
                config.mean = [0.485, 0.456, 0.406][..channels].to_vec();
                config.deviation = [0.229, 0.224, 0.225][..channels].to_vec();
            }
            let mean_image = mean_image.then(|| noise(input.elements()));
            let setup = Setup::new(&config, input, mean_image);
            assert_twins_agree(&stream, &setup, &pictures, crops);
        }
    }
}

/// Prints the time of a launch with `--nocapture`.
#[test]
#[ignore = "needs a GPU"]
fn gpu_batch_of_full_frames() {
    const BATCH: usize = 32;
    const LAUNCHES: u32 = 20;
    let stream = stream();
    let picture = Picture::noise(Packing::Nv12, [1920, 1080], 128);
    let copies = [(); BATCH].map(|()| stream.upload(&picture.bytes).unwrap());
    for (sampling, filter) in METHODS {
        let config = InputConfig {
            sampling,
            filter,
            ..InputConfig::default()
        };
        let setup = Setup::new(&config, tensor(F32, &[3, 352, 352]), None);
        let preprocessor = &setup.preprocessor;
        let placement = preprocessor.place(picture.size(), None).unwrap();
        let job =
            |copy: &DeviceBuffer| preprocessor.job(&picture.image_at(copy.address()), &placement);
        let jobs = stream
            .upload(bytemuck::cast_slice(&copies.each_ref().map(job)))
            .unwrap();
        let out = DeviceBuffer::new(stream.device(), BATCH * setup.input.bytes()).unwrap();
        let kernel = preprocessor.on_device(&stream, None).unwrap();
        let time = |launches: u32| {
            let start = Instant::now();
            for _ in 0..launches {
                // SAFETY: every buffer has its exact size, and outlives the wait.
                unsafe { kernel.launch(&stream, jobs.address(), BATCH, out.address()) }.unwrap();
            }
            stream.synchronize().unwrap();
            start.elapsed() / launches
        };
        time(1);
        println!("{:.1?} for {}", time(LAUNCHES), preprocessor.describe());

        let twin = setup.run(&picture, None);
        let tensors = stream.download(&out).unwrap();
        let same = tensors.chunks(twin.len()).all(|tensor| tensor == twin);
        assert!(same, "{}", preprocessor.describe());
    }
}
