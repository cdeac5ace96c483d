//! Reads a box parser's objects, whose size depends on the release that it was built for.

use crate::values::error::{Result, bail};
use crate::values::results::Rect;

const OLDER_BYTES: usize = 24;
/// From DeepStream 9 on, with an angle.
const NEWER_BYTES: usize = 28;
const MAX_OBJECTS: usize = 1 << 24;

/// An object as a parser reported it, in network pixels. Nothing about it is checked yet.
#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub class_id: u32,
    pub rect: Rect,
    pub confidence: f32,
    pub angle: f32,
}

pub fn read_objects(bytes: &[u8], has_angle: bool) -> Result<Vec<Object>> {
    let (size, other, release) = if has_angle {
        (NEWER_BYTES, OLDER_BYTES, "8.0")
    } else {
        (OLDER_BYTES, NEWER_BYTES, "9.0")
    };
    if bytes.len() / size > MAX_OBJECTS {
        bail!(Runtime, "it returned over {MAX_OBJECTS} objects");
    }
    // Seven older objects are as long as six newer ones.
    let fits_other_better =
        bytes.len().is_multiple_of(other) && misplaced(bytes, other) < misplaced(bytes, size);
    if !bytes.len().is_multiple_of(size) || fits_other_better {
        bail!(
            Library,
            "it does not return objects of {size} bytes, so its library was built for another \
             DeepStream release (they grew from 24 to 28 bytes in 9.0). Rebuild the library; or, \
             without DeepStream, set RSINFER_DEEPSTREAM_VERSION={release}"
        );
    }
    Ok(bytes.chunks_exact(size).map(read_object).collect())
}

/// How many records of this size start with no class id. Those that are read at the wrong size
/// start with a float, whose bits make a huge integer unless it is 0.
fn misplaced(bytes: &[u8], size: usize) -> usize {
    let class = |record: &[u8]| bytemuck::pod_read_unaligned::<i32>(&record[..4]);
    let classes = bytes.chunks_exact(size).map(class);
    classes.filter(|id| id.unsigned_abs() >= 1 << 23).count()
}

fn read_object(record: &[u8]) -> Object {
    let values: [f32; 5] = bytemuck::pod_read_unaligned(&record[4..24]);
    let [rect @ .., confidence] = values;
    Object {
        class_id: bytemuck::pod_read_unaligned(&record[..4]),
        rect: to_rect(rect),
        confidence,
        angle: record.get(24..28).map_or(0.0, bytemuck::pod_read_unaligned),
    }
}

pub fn to_rect([left, top, width, height]: [f32; 4]) -> Rect {
    Rect {
        left,
        top,
        width,
        height,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(count: u32, has_angle: bool) -> Vec<u8> {
        let values = [10.0f32, 20.0, 30.0, 40.0, 0.9, 0.0];
        let values = &values[..5 + usize::from(has_angle)];
        let record = |class: u32| [&class.to_ne_bytes(), bytemuck::cast_slice(values)].concat();
        (0..count).flat_map(record).collect()
    }

    #[test]
    fn objects_of_the_other_size_are_refused_even_where_the_bytes_would_fit() {
        for has_angle in [false, true] {
            for count in 1..=42 {
                let bytes = records(count, has_angle);
                let objects = read_objects(&bytes, has_angle).unwrap();
                assert!(objects.iter().map(|it| it.class_id).eq(0..count));
                let refusal = read_objects(&bytes, !has_angle).unwrap_err();
                assert!(refusal.message.contains("another DeepStream release"));
            }
        }
    }
}
