//! YOLO's data sets: a text file for each picture, and mostly a data.yaml.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::text::read_text;
use crate::description::config::Labels;
use crate::front::command::eval::data_set::{Class, DataSet, Format, Picture, Truth};
use crate::front::command::media;

const LIMIT_MIB: u64 = 256;
const MOST_CLASSES: usize = 1_000_000;
/// Shares may reach a little past the picture. Pixels reach far past this.
const LARGEST_SHARE: f64 = 1.5;

#[derive(Deserialize)]
struct Description {
    path: Option<String>,
    val: Option<Places>,
    /// A list, or a name for each number.
    names: Option<Value>,
    kpt_shape: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "val must be a path or a list of paths")]
enum Places {
    One(String),
    Many(Vec<String>),
}

/// What follows the class and the first four numbers of a line.
#[derive(Clone, Copy, PartialEq)]
enum Further {
    Corners,
    Keypoints,
    Unknown,
}

pub fn read_described(path: &Path, images: Option<&Path>) -> Result<DataSet> {
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    let text = read_text(path, LIMIT_MIB)?;
    let description: Description = serde_saphyr::from_str_with_options(&text, options)?;
    let own = path.parent().unwrap_or(Path::new(""));
    let locate = |place: &String| locate(own, description.path.as_deref(), place);
    let places = match (images, &description.val) {
        (Some(folder), _) => vec![folder.to_owned()],
        (None, Some(Places::One(place))) => vec![locate(place)?],
        (None, Some(Places::Many(places))) => places.iter().map(locate).collect::<Result<_>>()?,
        (None, None) => bail!("it has no 'val'. Name the pictures' folder with --images"),
    };
    let mut files = Vec::new();
    for place in &places {
        files.extend(pictures_in(place)?);
    }
    let further = description
        .kpt_shape
        .map_or(Further::Corners, |_| Further::Keypoints);
    let names = description.names.map(names_in_order).transpose()?;
    assemble(files, names, further, vec![path.to_owned()])
}

/// A folder with `images` and `labels` in it.
pub fn read_bare(root: &Path, images: Option<&Path>) -> Result<DataSet> {
    let folder = images.map_or_else(|| root.join("images"), Path::to_owned);
    ensure!(
        !folder.join("train").is_dir(),
        "it has pictures for training too. Name the folder of the others with --images"
    );
    let lists = ["classes.txt", "labels/classes.txt"].map(|name| root.join(name));
    let list = lists.into_iter().find(|list| list.is_file());
    let labels = list.as_deref().map(Labels::read).transpose()?;
    let names = labels.map(|labels| labels.lines.iter().map(|line| line.join(";")).collect());
    assemble(
        pictures_in(&folder)?,
        names,
        Further::Unknown,
        list.into_iter().collect(),
    )
}

fn names_in_order(names: Value) -> Result<Vec<String>> {
    let values = match names {
        Value::Array(values) => Some(values),
        Value::Object(mut names) => {
            let numbers = 0..names.len();
            numbers
                .map(|number| names.remove(&number.to_string()))
                .collect()
        }
        _ => None,
    };
    let values = values.context("its names must be a list, or be numbered from 0 with no gaps")?;
    let text = |value: Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    Ok(values.into_iter().map(text).collect())
}

/// `path` is often of another machine, and Roboflow's places start with a `../` too many.
fn locate(own: &Path, root: Option<&str>, place: &str) -> Result<PathBuf> {
    let place = place.replace('\\', "/");
    let candidates = [
        own.join(root.unwrap_or_default()).join(&place),
        own.join(&place),
        own.join(place.trim_start_matches("../")),
    ];
    let found = candidates.into_iter().find(|path| path.exists());
    found.with_context(|| format!("{place} is not beside it. Name that folder with --images"))
}

/// Those in a folder, or those that a text file lists.
fn pictures_in(place: &Path) -> Result<Vec<PathBuf>> {
    if place.is_dir() {
        return media::list(place, media::is_picture, None);
    }
    let list = read_text(place, LIMIT_MIB);
    let list = list.with_context(|| format!("cannot read {}", place.display()))?;
    let folder = place.parent().unwrap_or(Path::new(""));
    let names = list.lines().map(str::trim).filter(|name| !name.is_empty());
    Ok(names.map(|name| folder.join(name)).collect())
}

/// The last `images` in its path becomes `labels`. Without one, it lies beside the picture.
fn label_file(picture: &Path) -> Result<PathBuf> {
    let picture = std::path::absolute(picture)?.with_extension("txt");
    let mut parts = Vec::from_iter(&picture);
    if let Some(images) = parts.iter_mut().rfind(|part| **part == "images") {
        *images = "labels".as_ref();
    }
    Ok(parts.into_iter().collect())
}

fn assemble(
    files: Vec<PathBuf>,
    names: Option<Vec<String>>,
    further: Further,
    mut descriptions: Vec<PathBuf>,
) -> Result<DataSet> {
    let limit = names.as_ref().map_or(MOST_CLASSES, Vec::len);
    let mut pictures = Vec::new();
    for file in files {
        let labels = label_file(&file)?;
        let mut truths = Vec::new();
        // A picture without a file has no objects.
        if labels.exists() {
            let read = read_labels(&labels, further, limit);
            truths = read.with_context(|| labels.display().to_string())?;
            descriptions.push(labels);
        }
        pictures.push(Picture::named(file, truths));
    }
    let truths = pictures.iter().flat_map(|picture| &picture.truths);
    let in_use = truths
        .map(|truth| truth.class + 1)
        .max()
        .unwrap_or_default();
    let class = |index: usize| Class {
        number: Some(index as i64),
        name: names.as_ref().map(|names| names[index].clone()),
    };
    Ok(DataSet {
        format: Format::Yolo,
        classes: (0..names.as_ref().map_or(in_use, Vec::len))
            .map(class)
            .collect(),
        pictures,
        descriptions,
    })
}

fn read_labels(file: &Path, further: Further, classes: usize) -> Result<Vec<Truth>> {
    let text = read_text(file, LIMIT_MIB)?;
    let lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')));
    let filled = lines.filter(|(_, line)| !line.trim().is_empty());
    let truth =
        |(number, line)| truth(line, further, classes).with_context(|| format!("line {number}"));
    filled.map(truth).collect()
}

fn truth(line: &str, further: Further, classes: usize) -> Result<Truth> {
    let number = |word: &str| {
        word.parse()
            .with_context(|| format!("'{word}' is not a number"))
    };
    let numbers = line
        .split_whitespace()
        .map(number)
        .collect::<Result<Vec<f64>>>()?;
    let (class, values) = (numbers[0], &numbers[1..]);
    ensure!(
        class.fract() == 0.0 && (0.0..classes as f64).contains(&class),
        "there is no class {class}"
    );
    let bounds = match *values {
        [x, y, width, height, ..] if values.len() == 4 || further == Further::Keypoints => {
            [x - width / 2.0, y - height / 2.0, width, height]
        }
        [_, _, _, _, _, _, ..] if further == Further::Unknown => bail!(
            "it may be an outline or a pose. Name the data set's .yaml, whose kpt_shape decides"
        ),
        [_, _, _, _, _, _, ..] if values.len().is_multiple_of(2) => around(values),
        _ => bail!(
            "it must be a class, and the x, y, width and height of a box or the corners of an outline"
        ),
    };
    let is_share = |value: &f64| value.abs() <= LARGEST_SHARE;
    ensure!(
        bounds.iter().all(is_share) && bounds[2].min(bounds[3]) >= 0.0,
        "a box must be in shares of the picture, from 0 to 1"
    );
    Ok(Truth {
        class: class as usize,
        bounds,
        area: bounds[2] * bounds[3],
        is_crowd: false,
    })
}

/// The box around corners, which are x and y in turn.
fn around(corners: &[f64]) -> [f64; 4] {
    let [(left, width), (top, height)] = [0, 1].map(|axis| {
        let values = corners.iter().copied().skip(axis).step_by(2);
        let least = values.clone().fold(f64::INFINITY, f64::min);
        (least, values.fold(f64::NEG_INFINITY, f64::max) - least)
    });
    [left, top, width, height]
}
