//! Models with one value for each pixel: masks, mattes, depth, and DB's lines of text.

use super::segmentation::MOST_STRIDE;
use super::{
    Ending, Family, Grid, Likeness, Model, Reader, Reading, Recipe, Training, is_float,
    is_probability,
};
use crate::values::results::MapKind;

const EXPECTS: &str = "an output [height, width], perhaps with one channel";

pub const MASK: Family = Family {
    models: "a mask of the foreground",
    expects: EXPECTS,
    reader: Reader::Other {
        read: |model| Grid::of_plane(model.outputs, 0).map(Reading::Scores),
        recognise: |model, _| likeness(model, Plane::Mask),
    },
    training: |_| Training::ANY,
};

pub const MATTE: Family = Family {
    models: "a matte, with soft edges",
    expects: EXPECTS,
    reader: Reader::Other {
        read: |model| {
            Some(Reading::Values(
                MapKind::Matte,
                named_or_first(model, MATTE_WORDS)?,
            ))
        },
        recognise: |model, _| likeness(model, Plane::Matte),
    },
    training: |_| Training::ANY,
};

pub const DEPTH: Family = Family {
    models: "a depth map",
    expects: EXPECTS,
    reader: Reader::Other {
        read: |model| {
            Some(Reading::Values(
                MapKind::Depth,
                named_or_first(model, DEPTH_WORDS)?,
            ))
        },
        recognise: |model, _| likeness(model, Plane::Depth),
    },
    training: |_| Training::ANY,
};

pub const DB_TEXT: Family = Family {
    models: "lines of text from DB, as in PaddleOCR's detectors",
    expects: EXPECTS,
    reader: Reader::Other {
        read: |model| Grid::of_plane(model.outputs, 0).map(Reading::TextLines),
        recognise: |model, _| likeness(model, Plane::TextLines),
    },
    training: |model| {
        if model.is_from_paddle() {
            Training::Known(Recipe::IMAGENET.bgr().padded(0))
        } else {
            Training::ANY
        }
    },
};

const MASK_WORDS: &[&str] = &["mask", "seg"];
const MATTE_WORDS: &[&str] = &["matte", "pha"];
const DEPTH_WORDS: &[&str] = &["depth", "disp"];

#[derive(Clone, Copy, PartialEq)]
enum Plane {
    Mask,
    Matte,
    Depth,
    TextLines,
}

fn named_or_first(model: &Model, words: &[&str]) -> Option<Grid> {
    let planes = (0..model.outputs.len()).filter_map(|it| Grid::of_plane(model.outputs, it));
    planes.min_by_key(|grid| !model.is_named(grid.field.output, words))
}

fn likeness(model: &Model, plane: Plane) -> Likeness {
    if !has_only_planes(model) {
        return Likeness::Unlike;
    }
    match evident_plane(model) {
        Some(evident) if evident == plane => Likeness::Evident,
        Some(_) => Likeness::Unlike,
        None if plane == Plane::TextLines && !model.tried_values(0).all(is_probability) => {
            Likeness::Unlike
        }
        None => Likeness::Possible,
    }
}

/// Some exports add the planes of earlier stages.
fn has_only_planes(model: &Model) -> bool {
    let is_plane = |output| {
        let grid = Grid::of_plane(model.outputs, output);
        let stride = grid.and_then(|it| model.stride_of([it.width, it.height]));
        is_float(&model.outputs[output])
            && stride.is_some_and(|it| (0.4..MOST_STRIDE).contains(&it))
    };
    (0..model.outputs.len()).all(is_plane)
}

fn evident_plane(model: &Model) -> Option<Plane> {
    let has_name = |words| (0..model.outputs.len()).any(|output| model.is_named(output, words));
    if has_name(DEPTH_WORDS) {
        Some(Plane::Depth)
    } else if has_name(MATTE_WORDS) {
        Some(Plane::Matte)
    } else if model.is_named(0, MASK_WORDS) {
        Some(Plane::Mask)
    } else if model.ending(0) != Ending::Sigmoid {
        None
    } else if !model.is_from_paddle() {
        Some(Plane::Mask)
    } else {
        // DB enlarges its map with transposed convolutions, where Paddle's mattes interpolate.
        let is_db = model.graph_is(|graph| graph.has_transposed_convolution);
        is_db.then_some(Plane::TextLines)
    }
}
