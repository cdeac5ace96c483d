//! What users meet: the elements and the command.

pub mod command;
pub mod element;
pub mod overlay;
pub mod replace;
