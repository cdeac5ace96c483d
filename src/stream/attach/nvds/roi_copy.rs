//! The copy of a region that goes on its frame and its object, with the region's results.

use std::ffi::c_void;
use std::ptr::null_mut;

use glib::ffi::{GList, g_list_append, g_list_free};

use super::payload::{self, ClassMap, Payload, Tensors};
use crate::foreign::deepstream::{Layout, sys};

/// Room for the `NvDsRoiMeta` of any release.
type Record = [u64; 31];

/// One element's results for a region.
pub struct Results {
    pub batch: *mut sys::BatchMeta,
    pub tensors: Box<Tensors>,
    pub class_map: Option<Box<ClassMap>>,
    pub classifier: Option<(sys::ClassifierMeta, Vec<sys::LabelInfo>)>,
}

/// Its lists hold records of its own, not of the batch's pools, so it can outlive its batch.
/// Downstream may add pooled records to them; those stay the batch's.
#[repr(C)]
pub struct RoiCopy {
    record: Record,
    layout: Layout,
    tensors: sys::UserMeta,
    class_map: Option<sys::UserMeta>,
    classifier: Option<(sys::ClassifierMeta, Vec<sys::LabelInfo>)>,
}

impl RoiCopy {
    /// # Safety
    /// `roi` must be a live `NvDsRoiMeta` of this layout.
    pub unsafe fn new(roi: *const sys::RoiMeta, layout: Layout, results: Results) -> Box<Self> {
        let batch = results.batch;
        let mut this = Box::new(Self {
            record: Record::default(),
            layout,
            tensors: user_meta(batch, sys::TENSOR_OUTPUT_META, results.tensors),
            class_map: (results.class_map).map(|map| user_meta(batch, sys::SEGMENTATION_META, map)),
            classifier: results.classifier,
        });
        let bytes = layout.roi_bytes();
        assert!(bytes <= size_of::<Record>());
        // SAFETY: both records have that many bytes.
        unsafe { std::ptr::copy(roi.cast::<u8>(), this.record.as_mut_ptr().cast(), bytes) };

        let user_metas = list([&mut this.tensors].into_iter().chain(&mut this.class_map));
        let classifiers = list(this.classifier.as_mut().map(|(classifier, labels)| {
            classifier.base = base(batch, sys::CLASSIFIER_META);
            for label in labels.iter_mut() {
                label.base = base(batch, sys::LABEL_INFO_META);
                label.long_label = null_mut();
            }
            classifier.labels = list(labels);
            classifier
        }));
        let tail = this.tail();
        tail.user_metas = user_metas;
        tail.classifiers = classifiers;
        tail.object = null_mut();
        this
    }

    fn tail(&mut self) -> &mut sys::RoiTail {
        // SAFETY: the record has room for this layout, and any bits are valid.
        unsafe { &mut *self.layout.roi_tail(self.record.as_mut_ptr().cast()) }
    }
}

impl Payload for RoiCopy {
    /// A copy cannot know its new batch, and must not point into the old one.
    fn duplicate(&self) -> Box<Self> {
        // SAFETY: the two user metas hold the payloads that `new` gave them, and the record is
        // one of this layout.
        let mut copy = unsafe {
            let results = Results {
                batch: null_mut(),
                tensors: (*self.tensors.data.cast::<Tensors>()).duplicate(),
                class_map: (self.class_map.as_ref())
                    .map(|user| (*user.data.cast::<ClassMap>()).duplicate()),
                classifier: self.classifier.clone(),
            };
            Self::new(self.record.as_ptr().cast(), self.layout, results)
        };
        let tail = copy.tail();
        tail.frame = null_mut();
        tail.converted_buffer = null_mut();
        copy
    }
}

impl Drop for RoiCopy {
    fn drop(&mut self) {
        // SAFETY: the lists' links belong to this copy, and each user meta to its callback.
        unsafe {
            g_list_free(self.tail().user_metas);
            g_list_free(self.tail().classifiers);
            if let Some((classifier, _)) = &self.classifier {
                g_list_free(classifier.labels);
            }
            for user in [&mut self.tensors].into_iter().chain(&mut self.class_map) {
                if let Some(release) = user.base.release_func {
                    release(std::ptr::from_mut(user).cast(), null_mut());
                }
            }
        }
    }
}

fn base(batch_meta: *mut sys::BatchMeta, meta_type: i32) -> sys::BaseMeta {
    sys::BaseMeta {
        batch_meta,
        meta_type,
        context: null_mut(),
        copy_func: None,
        release_func: None,
    }
}

fn user_meta(
    batch: *mut sys::BatchMeta,
    meta_type: i32,
    payload: Box<impl Payload>,
) -> sys::UserMeta {
    let mut user = sys::UserMeta {
        base: base(batch, meta_type),
        data: null_mut(),
    };
    payload::entrust(&mut user, meta_type, payload);
    user
}

fn list<'a, T: 'a>(records: impl IntoIterator<Item = &'a mut T>) -> *mut GList {
    records.into_iter().fold(null_mut(), |list, record| {
        // SAFETY: `list` is null or what the last call returned.
        unsafe { g_list_append(list, std::ptr::from_mut(record).cast::<c_void>()) }
    })
}
