//! What a model's outputs mean. A layout recognises its outputs and describes them as data, which
//! `inference::decode` then reads on the host or on the GPU.
//!
//! A new decoder is a file in `families`, and a line in the table there.

mod families;
mod family;
mod field;
mod model;
mod reading;
mod stand_ins;
mod table;

pub use families::Layout;
pub use field::{Columns, Field, Values};
pub use model::{Model, list};
pub use reading::{Grid, Reading};
pub use stand_ins::{has_built_in, stand_in};
pub use table::{Extra, Fit, Form, Scores, Table, ThresholdRule};
