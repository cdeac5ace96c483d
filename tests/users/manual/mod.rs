//! The manual's commands run, and its links lead somewhere. docs/testing.md has the conventions.

mod commands;
mod links;
mod page;
pub mod stand_ins;
