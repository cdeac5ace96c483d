//! The CPU twin against the installed NvBufSurfTransform, called as nvinfer calls it.

use std::ffi::c_void;

use crate::description::config::{ColourFormat, Filter, InputConfig};
use crate::foreign::cuda::Stream;
use crate::foreign::library::Library;

use super::gpu::stream;
use super::picture::Picture;
use super::recorded::tolerance;
use super::setup::{Setup, centred, difference, rect};

/// Names and values of `NvBufSurfaceColorFormat`.
const SOURCES: [(&str, u32); 5] = [
    ("NV12", 6),
    ("NV12_ER", 7),
    ("NV12_709", 33),
    ("NV12_709_ER", 34),
    ("RGBA", 19),
];
const TARGETS: [(ColourFormat, u32); 2] = [(ColourFormat::Rgb, 27), (ColourFormat::Grey, 1)];
const CUDA_DEVICE_MEMORY: u32 = 2;
/// Crop both surfaces, filter, flip, allow odd crops.
const FLAGS: u32 = 0b10_1111;

/// Room for the reserved fields of any version.
type Reserved = [usize; 8];

#[derive(Default)]
#[repr(C)]
struct CreateParams {
    gpu_id: u32,
    size: [u32; 2],
    bytes: u32,
    contiguous: bool,
    format: u32,
    layout: u32,
    memory: u32,
    reserved: Reserved,
}

/// The start of `NvBufSurface`.
#[repr(C)]
struct Batch {
    gpu_id: u32,
    size: u32,
    filled: u32,
    contiguous: bool,
    memory: u32,
    list: *const Params,
}

/// The start of `NvBufSurfaceParams`.
#[repr(C)]
struct Params {
    size_pitch_format_layout: [u32; 5],
    descriptor: u64,
    bytes: u32,
    data: u64,
    planes: u32,
    width: [u32; 4],
    height: [u32; 4],
    pitch: [u32; 4],
    offset: [u32; 4],
    plane_bytes: [u32; 4],
    pixel_bytes: [u32; 4],
}

#[repr(C)]
struct Session {
    compute: u32,
    gpu_id: u32,
    stream: *mut c_void,
    reserved: Reserved,
}

#[repr(C)]
struct Area {
    top_left_width_height: [u32; 4],
    reserved: Reserved,
}

#[repr(C)]
struct Transform<'a> {
    flags: u32,
    flip: u32,
    filter: u32,
    source: &'a Area,
    target: &'a Area,
    reserved: Reserved,
}

impl Area {
    fn new([left, top, width, height]: [u32; 4]) -> Self {
        Self {
            top_left_width_height: [top, left, width, height],
            reserved: Reserved::default(),
        }
    }
}

struct Surface<'a> {
    library: &'a Library,
    batch: *mut Batch,
}

impl<'a> Surface<'a> {
    fn new(library: &'a Library, format: u32, size: [u32; 2]) -> Self {
        type Create = unsafe extern "C" fn(*mut *mut Batch, u32, *mut CreateParams) -> i32;
        let mut params = CreateParams {
            size,
            format,
            memory: CUDA_DEVICE_MEMORY,
            ..CreateParams::default()
        };
        let mut batch = std::ptr::null_mut();
        // SAFETY: the signature and the layouts are those of nvbufsurface.h.
        unsafe {
            let create = library.symbol::<Create>("NvBufSurfaceCreate").unwrap();
            assert_eq!(create(&mut batch, 1, &mut params), 0);
            (*batch).filled = 1;
        }
        Self { library, batch }
    }

    /// Copies packed planes to the surface, or back.
    fn copy(&self, stream: &Stream, packed: &mut [u8], upload: bool) {
        // SAFETY: the batch has one surface.
        let params = unsafe { &*(*self.batch).list };
        let mut rest = packed;
        for plane in 0..params.planes as usize {
            let bytes = (params.width[plane] * params.pixel_bytes[plane]) as usize;
            for y in 0..params.height[plane] {
                let device =
                    params.data + u64::from(params.offset[plane] + y * params.pitch[plane]);
                let host = rest.split_off_mut(..bytes).unwrap().as_mut_ptr() as u64;
                let (to, from) = if upload {
                    (device, host)
                } else {
                    (host, device)
                };
                // SAFETY: both rows have `bytes`, and outlive the wait below.
                unsafe { stream.copy(to, from, bytes) }.unwrap();
            }
        }
        stream.synchronize().unwrap();
    }
}

impl Drop for Surface<'_> {
    fn drop(&mut self) {
        type Destroy = unsafe extern "C" fn(*mut Batch) -> i32;
        // SAFETY: we own the batch.
        unsafe {
            self.library
                .symbol::<Destroy>("NvBufSurfaceDestroy")
                .unwrap()(self.batch)
        };
    }
}

fn transform(stream: &Stream, from: &Surface, to: &Surface, params: &mut Transform) {
    type Configure = unsafe extern "C" fn(*mut Session) -> i32;
    type Run = unsafe extern "C" fn(*mut Batch, *mut Batch, *mut c_void) -> i32;
    let mut session = Session {
        compute: 0,
        gpu_id: 0,
        stream: stream.raw().cast(),
        reserved: Reserved::default(),
    };
    // SAFETY: the signatures and the layouts are those of nvbufsurftransform.h.
    unsafe {
        let configure = from
            .library
            .symbol::<Configure>("NvBufSurfTransformSetSessionParams");
        assert_eq!(configure.unwrap()(&mut session), 0);
        let run = from.library.symbol::<Run>("NvBufSurfTransform").unwrap();
        assert_eq!(
            run(from.batch, to.batch, std::ptr::from_mut(params).cast()),
            0
        );
    }
    stream.synchronize().unwrap();
}

#[test]
#[ignore = "needs a GPU and DeepStream's libnvbufsurftransform.so"]
fn gpu_nvbufsurftransform_gives_the_same_pictures() {
    const NETWORK: [u32; 2] = [96, 80];
    let stream = stream();
    let library = Library::find("NvBufSurfTransform", &["libnvbufsurftransform.so"]).unwrap();
    // The whole frame; a target of odd width at an odd offset; a flat crop that is enlarged.
    let objects = [
        None,
        rect([31., 9., 99., 120.]),
        rect([250., 150., 70., 30.]),
    ];

    for (name, format) in SOURCES {
        let mut picture = Picture::named(name, [320, 180]);
        // The picture ends with its last sample, the surface with that pixel's alpha.
        picture.bytes.push(255);
        let source = Surface::new(&library, format, picture.size());
        source.copy(&stream, &mut picture.bytes, true);
        for (colour, format) in TARGETS {
            let target = Surface::new(&library, format, NETWORK);
            for (filter, number) in [(Filter::Nearest, 0), (Filter::Bilinear, 1)] {
                let config = centred(InputConfig {
                    colour,
                    filter,
                    ..InputConfig::default()
                });
                let setup = Setup::bytes(&config, NETWORK);
                for object in objects {
                    let placement = setup.preprocessor.place(picture.size(), object).unwrap();
                    let mut params = Transform {
                        flags: FLAGS,
                        flip: 0,
                        filter: number,
                        source: &Area::new(placement.crop()),
                        target: &Area::new(placement.target()),
                        reserved: Reserved::default(),
                    };
                    let mut theirs = vec![0; setup.input.bytes()];
                    target.copy(&stream, &mut theirs, true);
                    transform(&stream, &source, &target, &mut params);
                    target.copy(&stream, &mut theirs, false);

                    let found = difference(&setup.run(&picture, object), &theirs);
                    let allowed = tolerance(filter);
                    assert!(
                        found.0 <= allowed.0 && found.1 <= allowed.1,
                        "{name} to {colour:?}, {filter:?}, {placement:?}: {found:?}"
                    );
                }
            }
        }
    }
}
