//! The functions of DeepStream's metadata libraries.

use std::ffi::{c_char, c_void};

use once_cell::sync::OnceCell;

use super::sys::{BatchMeta, ClassifierMeta, FrameMeta, LabelInfo, ObjectMeta, RoiMeta, UserMeta};
use super::{Layout, version};
use crate::foreign::library::Library;
use crate::values::error::Result;

type Acquire<T> = unsafe extern "C" fn(*mut BatchMeta) -> *mut T;
type Link<Parent, Child> = unsafe extern "C" fn(*mut Parent, *mut Child);

/// `libnvds_meta` and `libnvdsgst_meta`, with the layout of their release.
pub struct Api {
    pub layout: Layout,
    /// The user meta type of `RsInferKeypoints`.
    pub keypoints_meta: i32,
    /// That of `RsInferValues`.
    pub values_meta: i32,
    /// That of `RsInferZones`.
    pub zones_meta: i32,
    pub(super) lock: unsafe extern "C" fn(*mut BatchMeta),
    pub(super) unlock: unsafe extern "C" fn(*mut BatchMeta),
    pub(super) acquire_object: Acquire<ObjectMeta>,
    pub(super) acquire_classifier: Acquire<ClassifierMeta>,
    pub(super) acquire_label: Acquire<LabelInfo>,
    pub(super) acquire_user: Acquire<UserMeta>,
    pub add_object: unsafe extern "C" fn(*mut FrameMeta, *mut ObjectMeta, *mut ObjectMeta),
    pub remove_object: Link<FrameMeta, ObjectMeta>,
    pub remove_user_from_frame: Link<FrameMeta, UserMeta>,
    pub add_label: Link<ClassifierMeta, LabelInfo>,
    pub add_classifier_to_object: Link<ObjectMeta, ClassifierMeta>,
    pub add_classifier_to_roi: Link<RoiMeta, ClassifierMeta>,
    pub add_user_to_batch: Link<BatchMeta, UserMeta>,
    pub add_user_to_frame: Link<FrameMeta, UserMeta>,
    pub add_user_to_object: Link<ObjectMeta, UserMeta>,
    pub add_user_to_roi: Link<RoiMeta, UserMeta>,
    pub(super) stamp_input:
        unsafe extern "C" fn(*const gst::ffi::GstBuffer, *const c_char) -> *mut c_void,
    pub(super) stamp_output: unsafe extern "C" fn(*const gst::ffi::GstBuffer, *const c_char) -> i32,
}

impl Api {
    pub fn get() -> Result<&'static Self> {
        static API: OnceCell<Api> = OnceCell::new();
        API.get_or_try_init(Self::load)
    }

    fn load() -> Result<Self> {
        let layout = Layout::of(version::installed()?.release);
        let meta = version::meta_library()?;
        let gst_meta = Library::find("DeepStream", &["libnvdsgst_meta.so"])?;
        // SAFETY: the signatures are those of nvdsmeta.h and nvds_latency_meta.h. The library
        // keeps the descriptor, which is static.
        unsafe {
            let user_type: unsafe extern "C" fn(*const c_char) -> i32 =
                meta.symbol("nvds_get_user_meta_type")?;
            Ok(Self {
                layout,
                keypoints_meta: user_type(c"RSINFER.KEYPOINTS".as_ptr()),
                values_meta: user_type(c"RSINFER.VALUES".as_ptr()),
                zones_meta: user_type(c"RSINFER.ZONES".as_ptr()),
                remove_object: meta.symbol("nvds_remove_obj_meta_from_frame")?,
                remove_user_from_frame: meta.symbol("nvds_remove_user_meta_from_frame")?,
                lock: meta.symbol("nvds_acquire_meta_lock")?,
                unlock: meta.symbol("nvds_release_meta_lock")?,
                acquire_object: meta.symbol("nvds_acquire_obj_meta_from_pool")?,
                acquire_classifier: meta.symbol("nvds_acquire_classifier_meta_from_pool")?,
                acquire_label: meta.symbol("nvds_acquire_label_info_meta_from_pool")?,
                acquire_user: meta.symbol("nvds_acquire_user_meta_from_pool")?,
                add_object: meta.symbol("nvds_add_obj_meta_to_frame")?,
                add_label: meta.symbol("nvds_add_label_info_meta_to_classifier")?,
                add_classifier_to_object: meta.symbol("nvds_add_classifier_meta_to_object")?,
                add_classifier_to_roi: meta.symbol("nvds_add_classifier_meta_to_roi")?,
                add_user_to_batch: meta.symbol("nvds_add_user_meta_to_batch")?,
                add_user_to_frame: meta.symbol("nvds_add_user_meta_to_frame")?,
                add_user_to_object: meta.symbol("nvds_add_user_meta_to_obj")?,
                add_user_to_roi: meta.symbol("nvds_add_user_meta_to_roi")?,
                stamp_input: gst_meta.symbol("nvds_set_input_system_timestamp")?,
                stamp_output: gst_meta.symbol("nvds_set_output_system_timestamp")?,
            })
        }
    }
}
