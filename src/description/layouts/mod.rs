//! What a model's outputs mean. A layout recognises its outputs and describes them as data, which
//! `inference::decode` then reads on the host or on the GPU.
//!
//! A new decoder is a file in `families`, and a line in the table there.

mod anchors;
mod auto;
mod families;
mod family;
mod field;
mod keys;
mod model;
mod reading;
mod scoring;
mod sequence;
mod stand_ins;
mod table;
mod training;
mod trial;

pub use auto::{needs_trial, recognise};
pub use families::Layout;
pub use field::{Columns, Field, Values, floats};
pub use keys::{Activation, Axis, BoxFormat, ColumnRange, RowKeys, Units};
pub use model::{Evidence, Model, list};
pub use reading::{Grid, Joints, Pose, Reading};
pub use scoring::Scoring;
pub use sequence::{Blank, Sequence, Symbols};
pub use stand_ins::{has_built_in, stand_in};
pub use table::{Background, Curve, Extra, Fit, Form, Scores, Table, ThresholdRule};
pub use training::{Place, Recipe, Training};
pub use trial::{PROBABILITIES, is_probability, speck};
