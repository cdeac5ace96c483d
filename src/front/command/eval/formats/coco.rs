//! COCO's annotations.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::text::read_text;
use crate::front::command::eval::data_set::{Class, DataSet, Format, Id, Picture, Truth};

const LIMIT_MIB: u64 = 4096;

#[derive(Deserialize)]
#[serde(expecting = "COCO's annotations, with images, annotations and categories")]
struct File {
    images: Vec<Image>,
    annotations: Vec<Annotation>,
    categories: Vec<Category>,
}

#[derive(Deserialize)]
struct Image {
    id: Id,
    file_name: String,
    width: Option<f64>,
    height: Option<f64>,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: Id,
    category_id: i64,
    bbox: [f64; 4],
    area: Option<f64>,
    /// A number, or true or false.
    #[serde(default)]
    iscrowd: Value,
}

#[derive(Deserialize)]
struct Category {
    id: i64,
    name: Option<String>,
}

pub fn read(path: &Path, images: Option<&Path>) -> Result<DataSet> {
    let mut file: File = serde_json::from_str(&read_text(path, LIMIT_MIB)?)?;
    let folder = match images {
        Some(folder) => folder.to_owned(),
        None => find_pictures(path, &file.images)?,
    };
    file.categories.sort_by_key(|category| category.id);
    let classes: BTreeMap<_, _> = file.categories.iter().map(|it| it.id).zip(0..).collect();
    ensure!(
        classes.len() == file.categories.len(),
        "two of its categories have one id"
    );

    ensure!(
        file.annotations.is_empty() || !file.annotations.iter().all(is_in_shares),
        "its boxes are shares of the picture. COCO's are in pixels"
    );

    let mut pictures = BTreeMap::new();
    for image in file.images {
        let sides = image
            .width
            .zip(image.height)
            .filter(|&(width, _)| width > 0.0);
        let picture = Picture {
            file: folder.join(relative_name(&image)),
            id: image.id.clone(),
            size: sides.map(|(width, height)| [width as u32, height as u32]),
            truths: Vec::new(),
        };
        if pictures.insert(image.id, picture).is_some() {
            bail!("{} has the id of another picture", image.file_name);
        }
    }
    for (index, annotation) in file.annotations.into_iter().enumerate() {
        let unlisted = |what| format!("annotations[{index}] is of a {what} that it does not list");
        let picture = pictures.get_mut(&annotation.image_id);
        let class = classes.get(&annotation.category_id);
        let [_, _, width, height] = annotation.bbox;
        ensure!(
            width.min(height) >= 0.0,
            "annotations[{index}] has a box of a negative size"
        );
        picture
            .with_context(|| unlisted("picture"))?
            .truths
            .push(Truth {
                class: *class.with_context(|| unlisted("category"))?,
                bounds: annotation.bbox,
                area: annotation.area.unwrap_or(width * height),
                is_crowd: [json!(true), json!(1), json!(1.0), json!("1")]
                    .contains(&annotation.iscrowd),
            });
    }
    let class = |category: Category| Class {
        number: Some(category.id),
        name: category.name,
    };
    Ok(DataSet {
        format: Format::Coco,
        classes: file.categories.into_iter().map(class).collect(),
        pictures: pictures.into_values().collect(),
        descriptions: vec![path.to_owned()],
    })
}

fn is_in_shares(annotation: &Annotation) -> bool {
    annotation.bbox.iter().all(|value| value.abs() <= 1.0)
}

/// Tools on Windows write backslashes.
fn relative_name(image: &Image) -> String {
    image.file_name.replace('\\', "/")
}

/// Looks where COCO itself and the usual tools keep them.
fn find_pictures(annotations: &Path, images: &[Image]) -> Result<PathBuf> {
    let own = annotations.parent().unwrap_or(Path::new(""));
    // instances_val2017.json is for val2017.
    let stem = annotations
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let part = stem.rsplit('_').next().unwrap_or_default();
    let below = ["", "images", "data", part, &format!("images/{part}")].map(PathBuf::from);
    let places = [own.to_owned(), own.join("..")];
    let folders = places
        .iter()
        .flat_map(|place| below.iter().map(|name| place.join(name)));
    let has_some = |folder: &PathBuf| {
        let mut first = images.iter().take(10);
        first.any(|image| folder.join(relative_name(image)).is_file())
    };
    let mut found = Vec::from_iter(folders.filter(has_some));
    // Several names may lead to the same files.
    let name = images.first().map(relative_name).unwrap_or_default();
    found.dedup_by_key(|folder| folder.join(&name).canonicalize().ok());
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => bail!("its pictures are not beside it. Name their folder with --images"),
        [first, second, ..] => bail!(
            "its pictures may be those in {} or in {}. Name the folder with --images",
            first.display(),
            second.display()
        ),
    }
}
