//! rsinfer as its users meet it: the elements, the command, the examples and the public API.

#[path = "../support/mod.rs"]
mod support;

mod command;
mod element;
mod examples;
mod families;
mod jetson;
mod libraries;
mod manual;
mod python;
mod released;
mod replace;
mod tracking;
