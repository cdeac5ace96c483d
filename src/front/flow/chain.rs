//! A row of elements that its owner feeds, and that outlives any one input.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use gst::prelude::*;
use gst_video::{VideoFormat, VideoFrameRef, VideoInfo};

use crate::stream::attach::{Detail, Scene};
use crate::stream::frames;

/// A buffer on its way into a chain, or out of one.
pub struct Frame {
    pub buffer: gst::Buffer,
    pub caps: gst::Caps,
}

impl Frame {
    /// Its results. A chain's buffer holds one frame.
    pub fn scene(&self) -> Result<Scene> {
        let size = frames::size_in(&self.caps);
        let mut scenes = Scene::read(&self.buffer, size, Detail::Everything)?;
        scenes.pop().context("the batch has no frame")
    }

    /// A copy of its pixels, which must be in system memory.
    pub fn rgb(&self) -> Result<image::RgbImage> {
        let from = VideoInfo::from_caps(&self.caps)?;
        let (width, height) = (from.width(), from.height());
        let to = VideoInfo::builder(VideoFormat::Rgb, width, height)
            .stride(&[3 * width as i32])
            .offset(&[0])
            .size(3 * width as usize * height as usize)
            .fps(from.fps())
            .interlace_mode(from.interlace_mode())
            .build()?;
        let mut pixels = gst::Buffer::with_size(to.size())?;
        gst_video::VideoConverter::new(&from, &to, None)?.frame_ref(
            &VideoFrameRef::from_buffer_ref_readable(&self.buffer, &from)?,
            &mut VideoFrameRef::from_buffer_ref_writable(pixels.make_mut(), &to)?,
        );
        let picture = image::RgbImage::from_raw(width, height, pixels.map_readable()?.to_vec());
        picture.context("the frame has too few pixels")
    }

    /// Rows of pixels in a format of one plane, with no padding between them.
    pub fn packed(
        pixels: impl AsRef<[u8]> + Send + 'static,
        format: VideoFormat,
        [width, height]: [u32; 2],
    ) -> Result<Self> {
        let info = VideoInfo::builder(format, width, height).build()?;
        let stride = info.comp_pstride(0) * width as i32;
        let mut buffer = gst::Buffer::from_slice(pixels);
        let (own, flags) = (buffer.make_mut(), gst_video::VideoFrameFlags::empty());
        gst_video::VideoMeta::add_full(own, flags, format, width, height, &[0], &[stride])?;
        Ok(Self {
            buffer,
            caps: info.to_caps()?,
        })
    }
}

pub struct Chain {
    pipeline: gst::Pipeline,
    feed: gst::Pad,
    _end: gst::Pad,
    failure: Arc<OnceLock<glib::Error>>,
}

impl Chain {
    /// Loads the models. `hear` gets every message but errors, and `take` each frame in order, on
    /// the elements' threads. The last element may be a sink.
    pub fn start(
        elements: &[gst::Element],
        hear: impl Fn(&gst::Message) + Send + Sync + 'static,
        take: impl Fn(Frame) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (first, last) = (elements.first().zip(elements.last())).context("there is no model")?;
        let pipeline = gst::Pipeline::new();
        pipeline.add_many(elements)?;
        gst::Element::link_many(elements)?;
        let failure = Arc::<OnceLock<glib::Error>>::default();
        let noted = failure.clone();
        let bus = pipeline.bus().expect("a pipeline has a bus");
        bus.set_sync_handler(move |_, message| {
            match message.view() {
                gst::MessageView::Error(error) => _ = noted.set(error.error()),
                _ => hear(message),
            }
            gst::BusSyncReply::Drop
        });

        let any = gst::Caps::new_any();
        let [sink, src] = crate::front::pad_templates(&any, &any);
        let end = gst::Pad::builder_from_template(&sink)
            .event_function(|_, _, _| true)
            .query_function(answer)
            .chain_function(move |pad, _, buffer| {
                let caps = pad.current_caps().ok_or(gst::FlowError::NotNegotiated)?;
                take(Frame { buffer, caps });
                Ok(gst::FlowSuccess::Ok)
            })
            .build();
        let feed = gst::Pad::from_template(&src);
        let unchecked = gst::PadLinkCheck::empty();
        feed.link_full(&first.sink_pads()[0], unchecked)?;
        if let Some(exit) = last.src_pads().first() {
            exit.link_full(&end, unchecked)?;
        }
        feed.set_active(true)?;
        end.set_active(true)?;
        let chain = Self {
            pipeline,
            feed,
            _end: end,
            failure,
        };
        match chain.pipeline.set_state(gst::State::Playing) {
            Ok(_) => Ok(chain),
            Err(_) => Err(chain.explain_failure()),
        }
    }

    pub fn entrance(&self) -> Entrance {
        Entrance(self.feed.clone())
    }

    /// What is posted here reaches `hear`.
    pub(super) fn bus(&self) -> gst::Bus {
        self.pipeline.bus().expect("a pipeline has a bus")
    }

    /// The first error of any element. After one, the chain is of no more use.
    pub fn failure(&self) -> Option<&glib::Error> {
        self.failure.get()
    }

    pub fn explain_failure(&self) -> anyhow::Error {
        match self.failure() {
            Some(cause) => cause.clone().into(),
            None => anyhow!("the stream stopped without an error"),
        }
    }
}

/// Nothing after the elements reads pixels, so any strides will do.
fn answer(pad: &gst::Pad, parent: Option<&gst::Object>, query: &mut gst::QueryRef) -> bool {
    if let gst::QueryViewMut::Allocation(query) = query.view_mut() {
        query.add_allocation_meta::<gst_video::VideoMeta>(None);
        return true;
    }
    gst::Pad::query_default(pad, parent, query)
}

impl Drop for Chain {
    fn drop(&mut self) {
        _ = self.pipeline.set_state(gst::State::Null);
    }
}

/// The way into a chain, for one thread at a time.
#[derive(Clone)]
pub struct Entrance(gst::Pad);

impl Entrance {
    /// What follows has nothing to do with what came before.
    pub fn begin_stream(&self) {
        let id = glib::uuid_string_random();
        self.0.push_event(gst::event::StreamStart::new(&id));
    }

    pub fn expect(&self, caps: &gst::Caps) {
        if self.0.current_caps().as_ref() != Some(caps) {
            self.0.push_event(gst::event::Caps::new(caps));
        }
        if self.0.sticky_event::<gst::event::Segment>(0).is_none() {
            let segment = gst::FormattedSegment::<gst::ClockTime>::new();
            self.0.push_event(gst::event::Segment::new(&segment));
        }
    }

    pub fn push(&self, buffer: gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.0.push(buffer)
    }

    /// With its caps.
    pub fn push_frame(&self, frame: Frame) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.expect(&frame.caps);
        self.push(frame.buffer)
    }

    /// Waits until every frame so far has come out, or never will.
    pub fn drain(&self) {
        self.ask(&mut gst::query::Drain::new());
    }

    pub fn end_stream(&self) {
        self.0.push_event(gst::event::Eos::new());
    }

    pub fn ask(&self, query: &mut gst::QueryRef) -> bool {
        self.0.peer_query(query)
    }

    pub fn acceptable_caps(&self) -> gst::Caps {
        self.0.peer_query_caps(None)
    }
}
