//! Takes a probe's changes to the objects back to its buffer.

use anyhow::{Context, Result};
use gst::ffi::GstPadProbeInfo;
use pyo3::prelude::*;

use super::raise;
use super::results::FrameFields;
use crate::foreign::deepstream::has_batch_meta;
use crate::stream::attach::{Detail, Object, Scene};
use crate::values::results::Rect;

/// An object as it is to be.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Wanted {
    /// Its index among those that were read.
    origin: Option<usize>,
    /// `None` where it has not moved.
    corners: Option<[f32; 4]>,
    score: f32,
    class_id: i32,
    label: Option<String>,
    track: i64,
    component: i32,
}

/// A frame's objects, and the components that have looked for some.
type Changes = (Vec<Wanted>, Vec<i32>);

/// It must not outlive the call of the probe.
#[pyclass(module = "rsinfer._native")]
pub struct Edit {
    /// The address of the `GstPadProbeInfo`.
    info: usize,
    scenes: Vec<Scene>,
}

impl Edit {
    /// Where the probe keeps its buffer.
    fn place(&self) -> Result<*mut *mut gst::ffi::GstBuffer> {
        let info = self.info as *mut GstPadProbeInfo;
        // SAFETY: the package has checked the type of the object, and the probe is running.
        unsafe {
            let has_buffer = (*info).type_ & gst::ffi::GST_PAD_PROBE_TYPE_BUFFER != 0;
            let place =
                (has_buffer && !(*info).data.is_null()).then_some((&raw mut (*info).data).cast());
            place.context("this probe has no buffer. Add it with Gst.PadProbeType.BUFFER")
        }
    }

    fn write(&mut self, changes: Vec<Changes>) -> Result<()> {
        let mut scenes = std::mem::take(&mut self.scenes);
        for (scene, (objects, searchers)) in scenes.iter_mut().zip(changes) {
            apply(scene, objects)?;
            searchers
                .into_iter()
                .for_each(|component| scene.mark_searched(component));
        }
        let place = self.place()?;
        // SAFETY: the probe owns a reference, and may replace it. A batch meta is edited in place
        // under its own lock, as DeepStream does.
        let buffer = unsafe {
            if !has_batch_meta(gst::BufferRef::from_ptr(*place)) {
                *place = gst::ffi::gst_mini_object_make_writable((*place).cast()).cast();
            }
            &mut *(*place).cast::<gst::BufferRef>()
        };
        Ok(Scene::write(scenes, buffer)?)
    }
}

fn apply(scene: &mut Scene, wanted: Vec<Wanted>) -> Result<()> {
    let objects = &mut scene.results.objects;
    scene.removed = (0..objects.len()).collect();
    for wanted in wanted {
        let index = wanted.origin.unwrap_or_else(|| {
            objects.push(Object {
                component: wanted.component,
                ..Object::default()
            });
            objects.len() - 1
        });
        scene.removed.remove(&index);
        let object = objects
            .get_mut(index)
            .context("an object is of another frame")?;
        if let Some([left, top, right, bottom]) = wanted.corners {
            object.rect = Rect::new(left, top, right - left, bottom - top);
        }
        object.confidence = wanted.score;
        object.class_id = wanted.class_id;
        object.label = wanted.label.map(Into::into);
        object.track = (wanted.track != -1).then_some(wanted.track as u64);
    }
    Ok(())
}

#[pymethods]
impl Edit {
    #[new]
    fn new(py: Python<'_>, info: usize, size: Option<[u32; 2]>) -> PyResult<Self> {
        let read = || -> Result<Self> {
            let mut edit = Self {
                info,
                scenes: Vec::new(),
            };
            // SAFETY: the probe holds the buffer.
            let buffer = unsafe { gst::BufferRef::from_ptr(*edit.place()?) };
            edit.scenes = Scene::read(buffer, size, Detail::Everything)?;
            Ok(edit)
        };
        py.detach(read).map_err(raise)
    }

    fn frames(&self) -> PyResult<Vec<FrameFields>> {
        FrameFields::of_all(&self.scenes)
    }

    fn commit(&mut self, py: Python<'_>, changes: Vec<Changes>) -> PyResult<()> {
        py.detach(|| self.write(changes)).map_err(raise)
    }
}
