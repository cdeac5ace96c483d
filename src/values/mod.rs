//! Plain values that every other layer shares.

pub mod address;
pub mod error;
pub mod image;
pub mod log;
pub mod overlap;
pub mod pairing;
mod rect;
pub mod results;
pub mod signature;
pub mod tensor;
pub mod transform;
pub mod varying;
pub mod zones;
