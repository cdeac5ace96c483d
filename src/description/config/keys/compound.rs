//! The values that take more than a line of the table to read.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use crate::description::config::document::quoted;
use crate::description::config::value::{Parsed, Value, exactly, float, pick};
use crate::description::config::{Config, ExtraInput, Filter, IoFormat, LayerPrecision, Template};
use crate::description::layouts::ColumnRange;
use crate::values::tensor::{DataType, MAX_TENSOR_BYTES};

const MAX_KEYPOINTS: u32 = 10_000;
const LEAST_TILE_SIDE: u32 = 16;

pub fn unique_id(value: &mut Value) -> Parsed<u32> {
    match value.integer()? {
        0 => Err("must not be 0".into()),
        id => Ok(id.cast_unsigned()),
    }
}

pub fn up_to(value: &Value, most: f32) -> Parsed<f32> {
    match value.not_negative()? {
        number if number > most => Err(format!("{number} is outside 0 to {most}")),
        number => Ok(number),
    }
}

/// `W;H`, or one number for both.
pub fn tile_size(value: &mut Value) -> Parsed<[u32; 2]> {
    let size = match value.counts("W") {
        Ok([side]) => [side; 2],
        Err(_) => value.counts("W;H")?,
    };
    if size.iter().any(|&side| side < LEAST_TILE_SIDE) {
        return Err(format!(
            "a tile has at least {LEAST_TILE_SIDE} pixels a side"
        ));
    }
    Ok(size)
}

/// Entries of `N` numbers with commas between them.
fn tuples<T: FromStr, const N: usize>(value: &mut Value, shape: &str) -> Parsed<Vec<[T; N]>> {
    let tuple = |entry: &String| {
        let numbers = entry.split(',').map(|word| word.trim().parse().ok());
        let tuple = numbers
            .collect::<Option<Vec<T>>>()
            .and_then(|it| it.try_into().ok());
        tuple.ok_or_else(|| format!("{} is not {shape}", quoted(entry)))
    };
    value.texts()?.iter().map(tuple).collect()
}

pub fn regions(value: &mut Value) -> Parsed<Vec<[u32; 4]>> {
    let regions = tuples(value, "left,top,width,height in whole pixels")?;
    if regions.iter().any(|region| region[2..].contains(&0)) {
        return Err("a region's width and height must be above 0".into());
    }
    Ok(regions)
}

pub fn template(value: &mut Value) -> Parsed<Template> {
    if value
        .word()
        .is_ok_and(|word| word.eq_ignore_ascii_case("arcface"))
    {
        return Ok(Template::ArcFace);
    }
    let points: Vec<[f32; 2]> = tuples(value, "arcface, or a point such as 38.3,51.7")?;
    let are_finite = points.as_flattened().iter().all(|it| it.is_finite());
    if !are_finite || points.iter().all(|point| *point == points[0]) {
        return Err("takes at least two different points, as in 38,52;74,52".into());
    }
    Ok(Template::Points(points))
}

pub fn colour(value: &Value) -> Parsed<[f64; 4]> {
    exactly(value.floats()?, "R;G;B;A")
}

pub fn memory_percentage(value: &Value) -> Parsed<f64> {
    let percent = value.float()?;
    Ok(if percent > 0.0 {
        percent.min(100.0)
    } else {
        99.0
    })
}

pub fn deviations(value: &Value) -> Parsed<Vec<f32>> {
    let numbers = value.channels()?;
    if numbers.iter().any(|&number| number <= 0.0) {
        return Err("every value must be above 0".into());
    }
    Ok(numbers)
}

/// A dimension of 0 leaves the size to the model.
pub fn dims(dims: [u32; 3]) -> Parsed<Option<[u32; 3]>> {
    let values: u128 = dims.into_iter().map(u128::from).product();
    if values > MAX_TENSOR_BYTES as u128 {
        let limit = MAX_TENSOR_BYTES >> 30;
        return Err(format!(
            "{values} values are above a tensor's limit of {limit} GiB"
        ));
    }
    Ok((values > 0).then_some(dims))
}

pub fn dims_and_order(config: &mut Config, value: &mut Value) -> Parsed<()> {
    let [channels, height, width, order] = value.counts("C;H;W;order")?;
    if order > 2 {
        return Err(format!("the order {order} is outside 0 to 2"));
    }
    config.input.infer_dims = dims([channels, height, width])?;
    config.engine.legacy.uff_input_order = order;
    Ok(())
}

pub fn keypoint_shape(value: &mut Value) -> Parsed<[u32; 2]> {
    match value.counts("keypoints;values")? {
        shape @ [1..=MAX_KEYPOINTS, 2 | 3] => Ok(shape),
        _ => Err(format!(
            "takes 1 to {MAX_KEYPOINTS} keypoints of 2 or 3 values, such as 17;3"
        )),
    }
}

/// `4`, `0-3` or `5-`, perhaps after an output's name and a colon. Names may hold colons.
pub fn columns(value: &mut Value) -> Parsed<ColumnRange> {
    let text = value.word()?;
    let (output, range) = match text.rsplit_once(':') {
        Some((output, range)) => (Some(output.to_owned()), range),
        None => (None, text),
    };
    let number = |digits: &str| {
        let fault = || {
            format!(
                "{} is not columns such as 4, 0-3, 5- or boxes:0-3",
                quoted(text)
            )
        };
        digits.trim().parse().map_err(|_| fault())
    };
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    Ok(ColumnRange {
        output,
        first: number(first)?,
        last: if last.is_empty() {
            None
        } else {
            Some(number(last)?)
        },
    })
}

/// `-1` alone is the usual way to write the empty list.
pub fn classes(value: &mut Value) -> Parsed<BTreeSet<u32>> {
    let ids = value.integers()?;
    if ids != [-1] && ids.iter().any(|&id| id < 0) {
        value.warn("a negative class has no effect");
    }
    Ok(ids.into_iter().flat_map(u32::try_from).collect())
}

pub fn filter(value: &mut Value) -> Parsed<Filter> {
    Ok(match value.within(0..=6)? {
        1 => Filter::Bilinear,
        2 => Filter::Cubic,
        3 => Filter::Super,
        4 => Filter::Lanczos,
        5 => {
            value.warn(
                "5 is a filter of DeepStream's that rsinfer lacks: nearest is used, so results \
                 differ from nvinfer's",
            );
            Filter::Nearest
        }
        _ => Filter::Nearest,
    })
}

pub fn unused_text(value: &mut Value) -> Parsed<String> {
    value.warn("has no effect, as in nvinfer");
    value.text()
}

/// Entries of `name:first:second`. Names may hold colons.
fn triples(value: &mut Value, shape: &str) -> Parsed<Vec<[String; 3]>> {
    let mut triples = Vec::new();
    for entry in value.texts()? {
        if let [second, first, name] = entry.rsplitn(3, ':').collect::<Vec<_>>()[..] {
            triples.push([name, first, second].map(str::to_owned));
        } else {
            value.warn(format!("{} is not {shape}; ignored", quoted(&entry)));
        }
    }
    Ok(triples)
}

/// As in nvinfer, an unknown word means the first option.
fn or_first<T: Copy>(value: &mut Value, word: &str, options: &[(&str, T)]) -> T {
    pick(&word, options.iter().copied()).unwrap_or_else(|fault| {
        value.warn(format!("{fault}; {} is used", options[0].0));
        options[0].1
    })
}

const TYPES: [(&str, DataType); 4] = [
    ("fp32", DataType::F32),
    ("fp16", DataType::F16),
    ("int8", DataType::I8),
    ("int32", DataType::I32),
];

pub fn io_formats(value: &mut Value) -> Parsed<Vec<IoFormat>> {
    const FORMATS: [(&str, u32); 6] = [
        ("chw", 0),
        ("chw2", 1),
        ("hwc8", 2),
        ("chw4", 3),
        ("chw16", 4),
        ("chw32", 5),
    ];
    let entries = triples(value, "tensor:type:format")?.into_iter();
    let formats = entries.map(|[tensor, data_type, format]| IoFormat {
        tensor,
        data_type: or_first(value, &data_type, &TYPES),
        format: or_first(value, &format, &FORMATS),
    });
    Ok(formats.collect())
}

pub fn layer_precisions(value: &mut Value) -> Parsed<Vec<LayerPrecision>> {
    let entries = triples(value, "layer:type:device")?.into_iter();
    let precisions = entries.map(|[layer, data_type, device]| LayerPrecision {
        layer,
        data_type: or_first(value, &data_type, &TYPES[..3]),
        on_dla: or_first(value, &device, &[("gpu", false), ("dla", true)]),
    });
    Ok(precisions.collect())
}

pub fn extra_inputs(value: &mut Value) -> Parsed<BTreeMap<String, ExtraInput>> {
    let entries = value.texts()?.into_iter();
    entries
        .map(|entry| {
            extra_input(&entry).ok_or_else(|| {
                let entry = quoted(&entry);
                format!("{entry} is not name:frame-size, name:network-size, name:1.5 or name:1,2")
            })
        })
        .collect()
}

fn extra_input(entry: &str) -> Option<(String, ExtraInput)> {
    let (name, source) = entry.rsplit_once(':')?;
    let source = match source.trim() {
        "frame-size" => ExtraInput::FrameSize,
        "network-size" => ExtraInput::NetworkSize,
        numbers => {
            let numbers = numbers.split(',').map(|word| float(word.trim()).ok());
            ExtraInput::Constant(numbers.collect::<Option<_>>()?)
        }
    };
    (!name.is_empty()).then(|| (name.trim().to_owned(), source))
}
