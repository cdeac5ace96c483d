//! Turns a buffer into the items to infer on: its frames, its objects or its ready tensors.

use std::sync::Arc;

use super::run::Run;
use super::session::Session;
use super::stats::Counter;
use super::tensor_input;
use super::work::{Origin, Selection, SubmittedBuffer};
use crate::description::config::ProcessMode;
use crate::description::spec::{Feed, Tuning};
use crate::foreign::deepstream::{self, StreamEvent};
use crate::inference::model::{Item, Outline};
use crate::stream::attach::{self, ObjectEntry, Snapshot, Target, Wanted};
use crate::stream::frames::{Copies, Format, Frames};
use crate::stream::select::{Candidate, Rules, Selector, Skip};
use crate::stream::tiles;
use crate::values::error::{Result, bail, error};
use crate::values::image::Picture;
use crate::values::log::SELECT;
use crate::values::results::Rect;

pub struct ItemSelector {
    run: Arc<Run>,
    format: Result<Format>,
    selector: Selector,
    copies: Copies,
    /// Whether the buffers are a muxer's, whose own events say which of its streams ends.
    is_muxed: bool,
    has_warned_of_tensor: bool,
    has_warned_of_keypoints: bool,
}

impl ItemSelector {
    pub fn new(run: Arc<Run>) -> Self {
        let session = run.state.session();
        let gpu_id = session.model.spec().engine.gpu_id;
        Self {
            copies: Copies::new(gpu_id, session.stream.element.copy_hardware),
            run,
            format: Err(error!(Input, "a buffer came before any caps")),
            selector: Selector::default(),
            is_muxed: false,
            has_warned_of_tensor: false,
            has_warned_of_keypoints: false,
        }
    }

    pub fn note_event(&mut self, event: &gst::Event) {
        match event.view() {
            gst::EventView::Caps(caps) => {
                gst::debug!(
                    SELECT,
                    obj = self.run.srcpad,
                    "Buffers are now {}",
                    caps.caps()
                );
                self.format = Format::from_caps(caps.caps());
            }
            gst::EventView::Eos(_) => {
                self.selector.restart_interval();
                self.forget_tracks("the stream has ended");
            }
            // Another stream's tracks may have the same ids.
            gst::EventView::StreamStart(_) if !self.is_muxed => {
                self.selector.restart_interval();
                self.forget_tracks("a stream begins");
            }
            _ => {}
        }
        if let Some(StreamEvent::PadDeleted(source) | StreamEvent::StreamEos(source)) =
            deepstream::parse_event(event)
        {
            gst::debug!(
                SELECT,
                obj = self.run.srcpad,
                "Forgetting the tracks of source {source}"
            );
            self.selector.forget_source(source);
        }
    }

    pub fn forget_tracks(&mut self, reason: &str) {
        gst::debug!(
            SELECT,
            obj = self.run.srcpad,
            "Forgetting all tracks: {reason}"
        );
        self.selector.forget_all();
    }

    /// Also fills in the buffer's snapshot and its recalled classifications.
    pub fn select(
        &mut self,
        buffer: &mut SubmittedBuffer,
        tuning: &Tuning,
    ) -> Result<Vec<Selection>> {
        let Some(wanted) = self.wanted(buffer, tuning) else {
            gst::log!(
                SELECT,
                obj = self.run.srcpad,
                "Buffer {} passes untouched",
                buffer.number
            );
            return Ok(Vec::new());
        };
        let session = &buffer.session;
        let format = self.format.as_ref().map_err(Clone::clone)?;
        let gpu_id = session.model.spec().engine.gpu_id;
        let frames = Arc::new(Frames::map(&buffer.buffer, format, gpu_id)?);
        let snapshot = attach::snapshot_at_size(&buffer.buffer, wanted, frames.size(0))?;
        self.is_muxed = snapshot.batched && matches!(format, Format::Nvmm);
        if !snapshot.batched && frames.size(0).is_none() {
            bail!(Input, "its NvBufSurface holds no picture");
        }
        if snapshot.batched && session.stream.output.tensor_meta {
            session
                .model
                .require_device_tensors("DeepStream's tensor meta")?;
        }
        let selections = match wanted {
            Wanted::Tensors { .. } => self.tensors(session, &snapshot, &frames)?,
            Wanted::Frames => vec![self.whole_frames(session, &snapshot, &frames)?],
            Wanted::Objects => vec![self.objects(buffer, tuning, &snapshot, &frames)?],
        };
        let subjects = selections.iter().flat_map(|it| &it.subjects);
        let shown = subjects.filter_map(|it| snapshot.frames.get(it.origin.frame));
        frames.fetch(shown.map(|entry| entry.surface), &mut self.copies)?;
        gst::log!(
            SELECT,
            obj = self.run.srcpad,
            "Buffer {} has {} frames, {} items and {} recalled results",
            buffer.number,
            snapshot.frames.len(),
            selections.iter().map(|it| it.items.len()).sum::<usize>(),
            buffer.recalled.len()
        );
        buffer.snapshot = Some(snapshot);
        Ok(selections)
    }

    /// `None` for a gap, and for a buffer that the interval skips.
    fn wanted(&mut self, buffer: &SubmittedBuffer, tuning: &Tuning) -> Option<Wanted> {
        let is_gap = buffer.buffer.flags().contains(gst::BufferFlags::GAP);
        if is_gap && buffer.buffer.size() == 0 {
            return None;
        }
        let session = &buffer.session;
        if session.model.spec().feed == Feed::Tensors {
            let unique_id = session.stream.element.unique_id;
            return Some(Wanted::Tensors { unique_id });
        }
        if session.stream.select.mode == ProcessMode::Secondary {
            return Some(Wanted::Objects);
        }
        if self.selector.takes_buffer(tuning.interval) {
            return Some(Wanted::Frames);
        }
        self.run.stats.add(Counter::SkippedInterval, 1);
        None
    }

    fn tensors(
        &mut self,
        session: &Session,
        snapshot: &Snapshot,
        frames: &Arc<Frames>,
    ) -> Result<Vec<Selection>> {
        let mut unknown = Vec::new();
        let selections = tensor_input::select(session, snapshot, frames, &mut unknown)?;
        self.run
            .stats
            .add(Counter::SkippedTensorName, unknown.len());
        if let Some(name) = unknown.first()
            && !self.has_warned_of_tensor
        {
            self.has_warned_of_tensor = true;
            self.run.warn(&format!(
                "The tensor '{name}' from upstream is skipped: the model has no such input"
            ));
        }
        Ok(selections)
    }

    /// The picture of one of the snapshot's frames, and that frame as an origin.
    fn frame(
        &mut self,
        session: &Session,
        snapshot: &Snapshot,
        frames: &Arc<Frames>,
        index: usize,
    ) -> Result<Option<(Picture, Origin)>> {
        let entry = &snapshot.frames[index];
        let Some(picture) = frames.picture(entry.surface, &mut self.copies)? else {
            gst::log!(
                SELECT,
                obj = self.run.srcpad,
                "Frame {index} has no surface"
            );
            self.run.stats.add(Counter::SkippedBatchId, 1);
            return Ok(None);
        };
        let origin = Origin {
            target: Target::Frame(entry.handle),
            frame: index,
            frame_size: picture.frame().image.size(),
            maintain_aspect_ratio: session.model.spec().input.maintain_aspect_ratio,
        };
        Ok(Some((picture, origin)))
    }

    fn whole_frames(
        &mut self,
        session: &Session,
        snapshot: &Snapshot,
        frames: &Arc<Frames>,
    ) -> Result<Selection> {
        let tiling = &session.stream.select.tiling;
        let mut selection = Selection::default();
        for index in 0..snapshot.frames.len() {
            let Some((picture, origin)) = self.frame(session, snapshot, frames, index)? else {
                continue;
            };
            let mut add = |part: Option<Rect>, item, target| {
                if session.model.has_pixels(origin.frame_size, part) {
                    selection.add(item, Origin { target, ..origin }, None);
                } else {
                    self.run.stats.add(Counter::SkippedEmpty, 1);
                }
            };
            if !tiling.is_on() {
                add(None, Item::whole(&picture), origin.target);
                continue;
            }
            let handle = snapshot.frames[index].handle;
            for part in tiles::parts(tiling, origin.frame_size)? {
                add(
                    Some(part),
                    Item::crop(&picture, part),
                    Target::Part(handle, part),
                );
            }
        }
        Ok(selection)
    }

    fn objects(
        &mut self,
        buffer: &mut SubmittedBuffer,
        tuning: &Tuning,
        snapshot: &Snapshot,
        frames: &Arc<Frames>,
    ) -> Result<Selection> {
        let session = &buffer.session;
        let rules = Rules {
            select: &session.stream.select,
            tuning,
            kind: session.model.spec().decode.network_type,
            is_async: session.is_async,
        };
        let mut selection = Selection::default();
        for (index, entry) in snapshot.frames.iter().enumerate() {
            let Some((picture, frame)) = self.frame(session, snapshot, frames, index)? else {
                continue;
            };
            let frame_num = entry.frame_num.unwrap_or(buffer.number as i32);
            self.selector.begin_frame(entry.source, frame_num);
            for object in &entry.objects {
                let candidate = Candidate {
                    rect: object.rect,
                    class_id: object.class_id,
                    component: object.component,
                    track: object.track,
                };
                let outline = Outline {
                    rect: object.rect,
                    angle: object.angle,
                    keypoints: &object.keypoints,
                };
                let crop = || session.model.crop(&picture, outline).map_err(Skip::from);
                let verdict = self.selector.judge(&rules, entry.source, &candidate, crop);
                let target = Target::Object(entry.handle, object.handle);
                let origin = Origin { target, ..frame };
                buffer
                    .recalled
                    .extend(verdict.recalled.map(|memory| (origin, memory)));
                match verdict.infer {
                    Ok((item, stamp)) => selection.add(item, origin, stamp),
                    Err(skip) => self.note_skip(skip, object),
                }
            }
        }
        Ok(selection)
    }

    fn note_skip(&mut self, skip: Skip, object: &ObjectEntry) {
        gst::trace!(SELECT, obj = self.run.srcpad, "{skip:?} skips {object:?}");
        self.run.stats.add(skip.into(), 1);
        if let Skip::Keypoints(wanted) = skip
            && !self.has_warned_of_keypoints
        {
            self.has_warned_of_keypoints = true;
            self.run.warn(&format!(
                "An object with {} keypoints is skipped: align-keypoints has {wanted} points",
                object.keypoints.len()
            ));
        }
    }
}
