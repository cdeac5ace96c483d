//! Pictures and what is truly in them, whichever format they came in.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Coco,
    Yolo,
    Folders,
}

pub struct DataSet {
    pub format: Format,
    /// In the order of their numbers, or of the folders' names.
    pub classes: Vec<Class>,
    pub pictures: Vec<Picture>,
    /// Those that it was read from, apart from the pictures.
    pub descriptions: Vec<PathBuf>,
}

pub struct Class {
    pub number: Option<i64>,
    pub name: Option<String>,
}

/// A picture's id in COCO's files.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged, expecting = "an id must be a whole number or text")]
pub enum Id {
    Number(i64),
    Text(String),
}

pub struct Picture {
    pub file: PathBuf,
    pub id: Id,
    /// The width and height that the boxes were drawn at, where the data set says.
    pub size: Option<[u32; 2]>,
    /// With folders, there is one, which has only its class.
    pub truths: Vec<Truth>,
}

#[derive(Clone, Copy, Default)]
pub struct Truth {
    /// An index into the data set's classes.
    pub class: usize,
    /// Left, top, width and height: in pixels, or for YOLO as shares of the picture.
    pub bounds: [f64; 4],
    pub area: f64,
    /// It stands for many objects, and what is found in it is neither right nor wrong.
    pub is_crowd: bool,
}

impl Picture {
    /// One that goes by its file's name.
    pub fn named(file: PathBuf, truths: Vec<Truth>) -> Self {
        Self {
            id: Id::Text(file.file_stem().unwrap_or_default().display().to_string()),
            file,
            size: None,
            truths,
        }
    }
}

impl Class {
    pub fn title(&self) -> String {
        let by_number = || format!("class {}", self.number.unwrap_or_default());
        self.name.clone().unwrap_or_else(by_number)
    }
}

impl DataSet {
    pub fn has_boxes(&self) -> bool {
        self.format != Format::Folders
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let pictures = self.pictures.iter().map(|picture| &picture.file);
        pictures.chain(&self.descriptions).map(PathBuf::as_path)
    }

    /// A picture's truths in pixels, given its size.
    pub fn truths_of(&self, picture: usize, size: [u32; 2]) -> impl Iterator<Item = Truth> {
        let is_relative = self.format == Format::Yolo;
        let scale = size.map(|side| if is_relative { f64::from(side) } else { 1.0 });
        self.pictures[picture]
            .truths
            .iter()
            .map(move |truth| Truth {
                bounds: std::array::from_fn(|index| truth.bounds[index] * scale[index % 2]),
                area: truth.area * scale[0] * scale[1],
                ..*truth
            })
    }
}
