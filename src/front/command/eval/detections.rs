//! A run's objects in COCO's format for results.

use anyhow::Result;
use serde_json::json;

use super::contender::Seen;
use super::data_set::DataSet;

pub fn json(set: &DataSet, seen: &[Seen]) -> Result<Vec<u8>> {
    let mut entries = Vec::new();
    for picture in seen {
        entries.extend(picture.guesses.iter().map(|guess| {
            json!({
                "image_id": set.pictures[picture.index].id,
                "category_id": set.classes[guess.class].number,
                "bbox": guess.bounds,
                "score": guess.score,
            })
        }));
    }
    Ok(serde_json::to_vec(&entries)?)
}
