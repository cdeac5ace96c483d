//! The `rsinferoverlay` element.
