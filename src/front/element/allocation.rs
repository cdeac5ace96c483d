//! What the element asks of upstream's allocator.

use gst::prelude::*;

use super::session::Session;
use crate::description::config::{Isolation, ProcessMode};
use crate::stream::frames;
use crate::values::log::CAT;

/// Adds to downstream's answer. Returns whether there was anything to add.
pub fn propose(query: &mut gst::query::Allocation, sinkpad: &gst::Pad, session: &Session) -> bool {
    let Some(caps) = query.get_owned().0 else {
        return false;
    };
    let Ok(picture) = gst_video::VideoInfo::from_caps(&caps) else {
        return false;
    };
    let is_pinned = offer_pinned_memory(query, &caps, session);
    let is_deeper = has_single_frames(&caps, session) && !is_live(sinkpad);
    if is_deeper {
        let bytes = picture.size();
        let buffers = session.buffers_inside(1.0, bytes);
        gst::debug!(CAT, obj = sinkpad, "Asking for {buffers} more buffers");
        ask_for_buffers(query, buffers as u32, bytes as u32);
    }
    is_pinned || is_deeper
}

/// The GPU reads pinned memory without a copy on the host. Downstream's own wishes come first.
fn offer_pinned_memory(
    query: &mut gst::query::Allocation,
    caps: &gst::Caps,
    session: &Session,
) -> bool {
    let engine = &session.model.spec().engine;
    let uploads = session.model.info().is_on_gpu && engine.isolation == Isolation::None;
    let has_own_memory = query.allocation_params().any(|(it, _)| it.is_some())
        || query.allocation_pools().any(|(pool, ..)| pool.is_some());
    if !uploads || has_own_memory || !frames::is_system_memory(caps) {
        return false;
    }
    let allocator = frames::pinned_allocator(engine.gpu_id);
    match query.allocation_params().next() {
        Some((_, params)) => query.set_nth_allocation_param(0, Some(&allocator), params),
        None => query.add_allocation_param(Some(&allocator), Default::default()),
    }
    true
}

/// Whether it takes several buffers to fill a batch, and upstream can be asked for them. Asked for
/// more than V4L2 holds, DeepStream's decoder sends buffers that have no surface.
fn has_single_frames(caps: &gst::Caps, session: &Session) -> bool {
    let select = &session.stream.select;
    let takes_frames = select.mode == ProcessMode::Primary && !select.tiling.is_on();
    session.joins_buffers && takes_frames && !frames::is_nvmm(caps)
}

/// A live source's frames are not waiting to be read.
fn is_live(sinkpad: &gst::Pad) -> bool {
    let mut latency = gst::query::Latency::new();
    sinkpad.peer_query(&mut latency) && latency.result().0
}

fn ask_for_buffers(query: &mut gst::query::Allocation, buffers: u32, bytes: u32) {
    let Some((pool, bytes, least, most)) = query.allocation_pools().next() else {
        return query.add_allocation_pool(gst::BufferPool::NONE, bytes, buffers, 0);
    };
    let least = match most {
        0 => least + buffers,
        most => (least + buffers).min(most),
    };
    query.set_nth_allocation_pool(0, pool.as_ref(), bytes, least, most);
}
