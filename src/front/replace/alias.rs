//! The element as a type of its own, since default names and the factory belong to the type.

use gst::subclass::prelude::*;

use crate::front::element::RsInfer;

glib::wrapper! {
    pub struct Alias(ObjectSubclass<Imp>) @extends RsInfer, gst::Element, gst::Object;
}

#[derive(Default)]
pub struct Imp;

#[glib::object_subclass]
impl ObjectSubclass for Imp {
    /// NVIDIA's is `GstNvInfer`, and may be loaded too.
    const NAME: &'static str = "GstNvinfer";
    type Type = Alias;
    type ParentType = RsInfer;
}

impl ObjectImpl for Imp {}
impl GstObjectImpl for Imp {}
impl ElementImpl for Imp {}

// SAFETY: `RsInfer` adds no virtual functions to those of an element.
unsafe impl IsSubclassable<Imp> for RsInfer {}
