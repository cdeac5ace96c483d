//! Pose models for a crop of one subject: a heat map for each keypoint, as from HRNet and ViTPose,
//! or SimCC's scores along each axis, as from RTMPose.

use super::{
    Ending, Family, Field, Joints, Likeness, Model, Pose, Reader, Reading, Recipe, Training,
    is_float,
};

pub const HEAT_MAPS: Family = Family {
    models: "the keypoints of one subject as heat maps",
    expects: "a first output [keypoints, height, width]",
    reader: Reader::Other {
        read: heat_maps,
        recognise: recognise_heat_maps,
    },
    training: |_| Training::Known(RECIPE),
};

pub const SIMCC: Family = Family {
    models: "the keypoints of one subject as SimCC, as from RTMPose",
    expects: "simcc_x [keypoints, bins] and simcc_y [keypoints, bins]",
    reader: Reader::Other {
        read: simcc,
        recognise: recognise_simcc,
    },
    training: |_| Training::Known(RECIPE),
};

const RECIPE: Recipe = Recipe::IMAGENET.centred(0);
/// The keypoints of the well-known data sets of bodies, hands and faces.
const USUAL_COUNTS: [usize; 9] = [14, 16, 17, 21, 26, 68, 98, 106, 133];

fn heat_maps(model: &Model) -> Option<Reading> {
    let [count, height, width] = model.outputs[0].dims[..] else {
        return None;
    };
    let cells = Field::by_row(0, height * width);
    Some(Reading::Pose(Pose {
        count,
        joints: Joints::HeatMaps { cells, width },
    }))
}

/// Whether the only output is a few times smaller than the input, with the values of heat maps.
/// A segmentation's logits range wider, and its probabilities come from a softmax.
pub fn may_be_heat_maps(model: &Model) -> bool {
    let [only] = model.outputs else {
        return false;
    };
    let [count, height, width] = only.dims[..] else {
        return false;
    };
    let input = [model.network.width, model.network.height].map(|side| side as usize);
    let is_smaller = [2, 4, 8]
        .iter()
        .any(|stride| [width * stride, height * stride] == input);
    let values = model.tried_values(0);
    let mean_sum = values.clone().sum::<f32>() / (height * width) as f32;
    let is_softmax = model.ending(0) == Ending::Softmax || (mean_sum - 1.0).abs() < 0.01;
    let is_in_range = values.clone().all(|value| (-0.3..=1.5).contains(&value));
    let is_named = model.is_named(0, &["heat"]);
    is_float(only)
        && (is_named
            || (is_smaller && (2..height * width).contains(&count) && is_in_range && !is_softmax))
}

fn recognise_heat_maps(model: &Model, _: &Reading) -> Likeness {
    if !may_be_heat_maps(model) {
        return Likeness::Unlike;
    }
    let is_usual =
        USUAL_COUNTS.contains(&model.outputs[0].dims[0]) && model.ending(0) != Ending::Sigmoid;
    Likeness::evident_if(is_usual || model.is_named(0, &["heat"]))
}

fn simcc(model: &Model) -> Option<Reading> {
    let [mut x, mut y] = [model.matrix(0)?, model.matrix(1)?];
    if model.is_named(0, &["simcc_y"]) {
        std::mem::swap(&mut x, &mut y);
    }
    let joints = Joints::Profiles {
        x: x.field,
        y: y.field,
    };
    (x.rows == y.rows).then_some(Reading::Pose(Pose {
        count: x.rows,
        joints,
    }))
}

/// Each pixel is split into a whole number of bins, the same along both axes.
fn recognise_simcc(model: &Model, reading: &Reading) -> Likeness {
    let Reading::Pose(Pose {
        joints: Joints::Profiles { x, y },
        ..
    }) = reading
    else {
        return Likeness::Unlike;
    };
    let input = [model.network.width, model.network.height].map(|side| side as usize);
    let is_split = (1..=4).any(|bins| input.map(|side| side * bins) == [x.columns, y.columns]);
    if model.outputs.len() == 2 && (is_split || model.named("simcc").is_some()) {
        Likeness::Evident
    } else {
        Likeness::Unlike
    }
}
