//! Makes the buffers of each feed, as nvstreammux or a decoder would.

use gst::prelude::*;
use gst_app::{AppSink, AppSrc, AppSrcCallbacks};

use crate::Options;
use crate::nvds::{self, Frame, Memory, Object, Slot, Surfaces};
use crate::workloads::Feed;

const SIZE: [u32; 2] = [1920, 1080];
const LARGE: [u32; 2] = [3840, 2160];
pub const FRAME_BYTES: usize = 1920 * 1080 * 3 / 2;
/// The distinct pictures: this many, taken from every `STEP`th frame.
pub const PICTURES: usize = 8;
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
    Host(Vec<gst::Memory>),
    Decoded(Vec<Tap>),
}

/// What a source has given.
#[derive(Clone, Copy, Default)]
pub struct Fed {
    pub frames: u64,
    /// Its objects, or where it has none its frames.
    pub items: u64,
}

impl std::ops::AddAssign for Fed {
    fn add_assign(&mut self, other: Self) {
        self.frames += other.frames;
        self.items += other.items;
    }
}

/// Each sample twice as wide and twice as high.
fn doubled(frame: &[u8]) -> Vec<u8> {
    let rows = frame.chunks(SIZE[0] as usize).enumerate();
    let wide = rows.map(|(y, row)| {
        let sample_bytes = if y < SIZE[1] as usize { 1 } else { 2 };
        Vec::from_iter(row.chunks(sample_bytes).flat_map(|sample| sample.repeat(2)))
    });
    wide.flat_map(|row| row.repeat(2)).collect()
}

pub struct Source {
    feed: Feed,
    pictures: Pictures,
    objects: Vec<Object>,
    buffers: u32,
}

pub fn open(feed: Feed, options: &Options) -> Source {
    let bytes = std::fs::read(options.models.join(FRAMES_FILE)).unwrap();
    let still = |count: u32| {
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
        Feed::Crowd(objects) => (still(2), objects),
        Feed::Large => {
            let pixels = doubled(&bytes[..FRAME_BYTES]);
            let frame = Frame::nv12(LARGE[0], LARGE[1], &pixels);
            (Pictures::Still(Surfaces::real(&[frame], Memory::Device)), 0)
        }
        Feed::Host { .. } => {
            let frames = bytes
                .chunks(FRAME_BYTES)
                .map(|it| gst::Memory::from_slice(it.to_vec()));
            (Pictures::Host(frames.collect()), 0)
        }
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
    fn size(&self) -> [u32; 2] {
        if self.feed == Feed::Large {
            LARGE
        } else {
            SIZE
        }
    }

    pub fn caps(&self) -> gst::Caps {
        let [width, height] = self.size();
        let mut caps = nvds::caps("NV12", width, height);
        if matches!(self.feed, Feed::Host { .. }) {
            caps.make_mut().set_features(0, None);
            caps.make_mut().set("colorimetry", "bt601");
        }
        caps
    }

    /// Moves the frames to the element's own memory, if this feed takes that.
    pub fn offer(&mut self, allocator: Option<gst::Allocator>) {
        if let (Feed::Host { is_pinned: true }, Pictures::Host(frames)) =
            (self.feed, &mut self.pictures)
        {
            let allocator = allocator.expect("the element offers no memory");
            for frame in frames {
                let mut memory = allocator.alloc(FRAME_BYTES, None).unwrap();
                let pixels = frame.map_readable().unwrap().to_vec();
                memory
                    .make_mut()
                    .map_writable()
                    .unwrap()
                    .copy_from_slice(&pixels);
                *frame = memory;
            }
        }
    }

    /// From 1 to `most`, the same in every run.
    fn draw(&self, salt: u32, most: u32) -> u32 {
        1 + ((self.buffers * 2 + salt).wrapping_mul(2_654_435_761) >> 16) % most
    }

    fn pictures(&self) -> (gst::Buffer, u32) {
        match &self.pictures {
            Pictures::Still(surfaces) => (surfaces.bare(), surfaces.count()),
            Pictures::Host(frames) => {
                let frame = &frames[(self.buffers as usize - 1) % frames.len()];
                (gst::Buffer::from_iter([frame.clone()]), 1)
            }
            Pictures::Decoded(decoders) => {
                let next = |decoder: &Tap| decoder.samples().next().expect("a decoder stalled");
                let joined = Joined::new(decoders.iter().map(next).collect());
                (gst::Buffer::from_slice(joined), decoders.len() as u32)
            }
        }
    }

    pub fn next(&mut self) -> (gst::Buffer, Fed) {
        self.buffers += 1;
        let (mut buffer, mut count) = self.pictures();
        if let Feed::Varying(most) = self.feed {
            count = self.draw(0, most);
        }
        let mut fed = Fed {
            frames: count.into(),
            items: if self.objects.is_empty() {
                count.into()
            } else {
                0
            },
        };
        if matches!(self.feed, Feed::Streams(_) | Feed::Host { .. }) {
            return (buffer, fed);
        }
        let slot = |index| Slot {
            source: index,
            batch_id: index,
            frame_num: self.buffers as i32,
        };
        let slots = Vec::from_iter((0..count).map(slot));
        nvds::add_batch_meta(buffer.make_mut(), &slots, self.size());
        for frame in (0..count).filter(|_| !self.objects.is_empty()) {
            let objects = match self.feed {
                Feed::Crowd(most) => &self.objects[..self.draw(frame, most) as usize],
                _ => &self.objects,
            };
            nvds::add_objects(&buffer, frame as usize, objects);
            fed.items += objects.len() as u64;
        }
        (buffer, fed)
    }
}
