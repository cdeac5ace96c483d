//! Finds and locks a buffer's `NvDsBatchMeta`.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::NonNull;

use glib::ffi::GList;

use super::{Api, sys};
use crate::values::error::{Result, bail};

/// The buffer's batch meta. It is found by its type's name, so this loads no library.
fn find_batch(buffer: &gst::BufferRef) -> Option<NonNull<sys::BatchMeta>> {
    let api = glib::Type::from_name("NvDsMetaAPI")?;
    let metas = buffer.iter_meta::<gst::Meta>();
    metas.filter(|meta| meta.api() == api).find_map(|meta| {
        // SAFETY: a meta of this API is an `NvDsMeta`.
        let meta = unsafe { &*meta.as_ptr().cast::<sys::GstMeta>() };
        NonNull::new(meta.meta_data.cast()).filter(|_| meta.meta_type == sys::BATCH_GST_META)
    })
}

pub fn has_batch_meta(buffer: &gst::BufferRef) -> bool {
    find_batch(buffer).is_some()
}

/// A batch meta, and its lock.
pub struct LockedBatch<'a> {
    api: &'static Api,
    meta: *mut sys::BatchMeta,
    buffer: PhantomData<&'a gst::BufferRef>,
}

impl<'a> LockedBatch<'a> {
    /// `None` where the buffer has no batch meta.
    pub fn of(buffer: &'a gst::BufferRef) -> Result<Option<Self>> {
        let Some(meta) = find_batch(buffer) else {
            return Ok(None);
        };
        let api = Api::get()?;
        // SAFETY: the batch lives as long as the buffer.
        unsafe { (api.lock)(meta.as_ptr()) };
        Ok(Some(Self {
            api,
            meta: meta.as_ptr(),
            buffer: PhantomData,
        }))
    }

    pub fn api(&self) -> &'static Api {
        self.api
    }

    /// It is valid, and locked, while `self` lives.
    pub fn raw(&self) -> *mut sys::BatchMeta {
        self.meta
    }

    pub fn new_object(&self) -> Result<*mut sys::ObjectMeta> {
        // SAFETY: the batch is alive and locked.
        from_pool(unsafe { (self.api.acquire_object)(self.meta) })
    }

    pub fn new_classifier(&self) -> Result<*mut sys::ClassifierMeta> {
        // SAFETY: the batch is alive and locked.
        from_pool(unsafe { (self.api.acquire_classifier)(self.meta) })
    }

    pub fn new_label(&self) -> Result<*mut sys::LabelInfo> {
        // SAFETY: the batch is alive and locked.
        from_pool(unsafe { (self.api.acquire_label)(self.meta) })
    }

    pub fn new_user_meta(&self) -> Result<*mut sys::UserMeta> {
        // SAFETY: the batch is alive and locked.
        from_pool(unsafe { (self.api.acquire_user)(self.meta) })
    }
}

fn from_pool<T>(record: *mut T) -> Result<*mut T> {
    if record.is_null() {
        bail!(Runtime, "DeepStream's metadata pool gave no record");
    }
    Ok(record)
}

impl Drop for LockedBatch<'_> {
    fn drop(&mut self) {
        // SAFETY: this thread took the lock, since the guard is not `Send`.
        unsafe { (self.api.unlock)(self.meta) }
    }
}

/// The records of a metadata list, in its order.
///
/// # Safety
/// `list` must be a valid list, and stay unchanged while the iterator is used.
pub unsafe fn entries<T>(list: *mut GList) -> impl Iterator<Item = *mut T> {
    // SAFETY: every link is valid.
    let links = std::iter::successors(unsafe { list.as_ref() }, |link| unsafe {
        link.next.as_ref()
    });
    links
        .map(|link| link.data.cast::<T>())
        .filter(|record| !record.is_null())
}

/// Records when a batch reached `element`, for DeepStream's latency measurement.
pub fn stamp_input(buffer: &gst::BufferRef, element: &CStr) {
    if let Ok(Some(batch)) = LockedBatch::of(buffer) {
        // SAFETY: the buffer has batch meta, and the name is only copied.
        unsafe { (batch.api.stamp_input)(buffer.as_ptr(), element.as_ptr()) };
    }
}

/// Records when a batch left `element`.
pub fn stamp_output(buffer: &gst::BufferRef, element: &CStr) {
    if let Ok(Some(batch)) = LockedBatch::of(buffer) {
        // SAFETY: the buffer has batch meta, and the name is only read.
        unsafe { (batch.api.stamp_output)(buffer.as_ptr(), element.as_ptr()) };
    }
}
