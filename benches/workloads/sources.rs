//! Makes the NVMM buffers of each feed, as nvstreammux would.

use gst::prelude::*;
use gst_app::{AppSink, AppSrc, AppSrcCallbacks};

use crate::Options;
use crate::nvds::{self, Frame, Memory, Object, Slot, Surfaces};
use crate::workloads::Feed;

const SIZE: [u32; 2] = [1920, 1080];
const FRAME_BYTES: usize = 1920 * 1080 * 3 / 2;
/// The distinct pictures: this many, taken from every `STEP`th frame.
const PICTURES: usize = 8;
const STEP: usize = 30;
const FRAMES_FILE: &str = "frames.nv12";
/// `NvBufSurface` and `NvBufSurfaceParams`, in 8-byte words.
const SURFACE_WORDS: usize = 9;
const PARAMS_WORDS: usize = 52;

/// A playing pipeline that ends in an appsink.
struct Tap(gst::Bin, AppSink);

impl Tap {
    fn start(description: &str, prepare: impl FnOnce(&gst::Bin)) -> Self {
        let description = format!(
            "{description} ! appsink name=sink sync=false max-buffers=2 enable-last-sample=false"
        );
        let pipeline: gst::Bin = gst::parse::launch(&description)
            .unwrap()
            .downcast()
            .unwrap();
        prepare(&pipeline);
        pipeline.set_state(gst::State::Playing).unwrap();
        let sink = pipeline.by_name("sink").unwrap().downcast().unwrap();
        Self(pipeline, sink)
    }

    fn samples(&self) -> impl Iterator<Item = gst::Sample> {
        std::iter::from_fn(|| self.1.try_pull_sample(gst::ClockTime::from_seconds(20)))
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        _ = self.0.set_state(gst::State::Null);
    }
}

fn parsed(options: &Options) -> Option<String> {
    let video = options.video.as_ref()?.display();
    Some(format!(
        "filesrc location=\"{video}\" ! qtdemux ! h265parse ! video/x-h265,stream-format=byte-stream,alignment=au"
    ))
}

/// Writes the pictures that all contenders get.
pub fn prepare_frames(options: &Options) {
    let source = parsed(options).map_or("videotestsrc horizontal-speed=3".into(), |parsed| {
        parsed + " ! nvv4l2decoder ! nvvideoconvert"
    });
    let tap = Tap::start(
        &format!("{source} ! video/x-raw,format=NV12,width=1920,height=1080"),
        |_| {},
    );
    let frames = tap.samples().step_by(STEP).take(PICTURES);
    let bytes: Vec<_> = frames
        .flat_map(|sample| sample.buffer().unwrap().map_readable().unwrap()[..FRAME_BYTES].to_vec())
        .collect();
    assert!(!bytes.is_empty(), "the video gave no frames");
    std::fs::write(options.models.join(FRAMES_FILE), bytes).unwrap();
}

/// Decodes the video over and over.
fn decoder(packets: Vec<gst::Sample>) -> Tap {
    Tap::start(
        "appsrc name=source format=time ! nvv4l2decoder num-extra-surfaces=12",
        |pipeline| {
            let source: AppSrc = pipeline.by_name("source").unwrap().downcast().unwrap();
            source.set_caps(packets[0].caps_owned().as_ref());
            let mut count = 0;
            let next = move |source: &AppSrc, _| {
                let mut packet = packets[count % packets.len()].buffer().unwrap().copy();
                let time = gst::ClockTime::SECOND * count as u64 / 30;
                packet.make_mut().set_pts(time);
                packet.make_mut().set_dts(time);
                count += 1;
                _ = source.push_buffer(packet);
            };
            source.set_callbacks(AppSrcCallbacks::builder().need_data(next).build());
        },
    )
}

/// One `NvBufSurface` that lists the decoders' own surfaces, and keeps them.
struct Joined {
    words: Vec<u64>,
    _frames: Vec<gst::Sample>,
}

impl AsRef<[u8]> for Joined {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words[..SURFACE_WORDS])
    }
}

impl Joined {
    fn new(frames: Vec<gst::Sample>) -> Self {
        let mut words = Vec::with_capacity(SURFACE_WORDS + frames.len() * PARAMS_WORDS);
        for frame in &frames {
            let map = frame.buffer().unwrap().map_readable().unwrap();
            let surface: &[u64] = bytemuck::cast_slice(&map[..SURFACE_WORDS * 8]);
            if words.is_empty() {
                words.extend(surface);
            }
            // SAFETY: the fourth word is `surfaceList`, which has at least one entry.
            words.extend(unsafe {
                std::slice::from_raw_parts(surface[3] as *const u64, PARAMS_WORDS)
            });
        }
        // `batchSize`, `numFilled` and `isContiguous`, then `surfaceList`.
        bytemuck::cast_slice_mut::<_, u32>(&mut words)[1..4].copy_from_slice(&[
            frames.len() as u32,
            frames.len() as u32,
            0,
        ]);
        words[3] = words[SURFACE_WORDS..].as_ptr() as u64;
        Self {
            words,
            _frames: frames,
        }
    }
}

enum Pictures {
    Still(Surfaces),
    Decoded(Vec<Tap>),
}

pub struct Source {
    feed: Feed,
    pictures: Pictures,
    objects: Vec<Object>,
    buffers: u32,
}

pub fn open(feed: Feed, options: &Options) -> Source {
    let still = |count: u32| {
        let bytes = std::fs::read(options.models.join(FRAMES_FILE)).unwrap();
        let frames = bytes
            .chunks(FRAME_BYTES)
            .map(|pixels| Frame::nv12(SIZE[0], SIZE[1], pixels));
        Pictures::Still(Surfaces::real(
            &frames.cycle().take(count as usize).collect::<Vec<_>>(),
            Memory::Device,
        ))
    };
    let (pictures, objects) = match feed {
        Feed::Batches { frames, objects } => (still(frames), objects),
        Feed::Varying(frames) => (still(frames), 0),
        Feed::Streams(_) => (still(1), 0),
        Feed::Decoded(streams) => {
            let packets: Vec<_> = Tap::start(&parsed(options).unwrap(), |_| {})
                .samples()
                .collect();
            (
                Pictures::Decoded((0..streams).map(|_| decoder(packets.clone())).collect()),
                0,
            )
        }
    };
    // From 90x200 to 183x355, all over the frame.
    let object = |index: u32| {
        Object::at(
            [
                index * 53 % 1700,
                index * 89 % 700,
                90 + index % 32 * 3,
                200 + index % 32 * 5,
            ]
            .map(|side| side as f32),
        )
    };
    Source {
        feed,
        pictures,
        objects: (0..objects).map(object).collect(),
        buffers: 0,
    }
}

impl Source {
    pub fn caps() -> gst::Caps {
        nvds::caps("NV12", SIZE[0], SIZE[1])
    }

    /// A buffer, and the number of its frames.
    pub fn next(&mut self) -> (gst::Buffer, u32) {
        self.buffers += 1;
        let (mut buffer, mut count) = match &self.pictures {
            Pictures::Still(surfaces) => (surfaces.bare(), surfaces.count()),
            Pictures::Decoded(decoders) => {
                let frames = decoders
                    .iter()
                    .map(|decoder| decoder.samples().next().expect("a decoder stalled"));
                (
                    gst::Buffer::from_slice(Joined::new(frames.collect())),
                    decoders.len() as u32,
                )
            }
        };
        match self.feed {
            Feed::Streams(_) => return (buffer, count),
            Feed::Varying(_) => {
                count = 1 + (self.buffers.wrapping_mul(2_654_435_761) >> 16) % count
            }
            _ => {}
        }
        let slots: Vec<_> = (0..count)
            .map(|index| Slot {
                source: index,
                batch_id: index,
                frame_num: self.buffers as i32,
            })
            .collect();
        nvds::add_batch_meta(buffer.make_mut(), &slots, SIZE);
        for frame in (0..count as usize).filter(|_| !self.objects.is_empty()) {
            nvds::add_objects(&buffer, frame, &self.objects);
        }
        (buffer, count)
    }
}
