//! Classifiers: each output has a score for each class of one attribute.

use super::{Family, Reader, Reading};
use crate::description::layouts::model::is_vector;

pub const FAMILY: Family = Family {
    expects: "any outputs",
    reader: Reader::Other {
        read: |_| Some(Reading::Attributes),
        recognise: |model| model.outputs.iter().all(|info| is_vector(info)),
    },
};
