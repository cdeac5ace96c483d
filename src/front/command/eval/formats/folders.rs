//! A data set with a folder for each class.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::front::command::eval::data_set::{Class, DataSet, Format, Picture, Truth};
use crate::front::command::media;

const PARTS: [&str; 5] = ["train", "val", "valid", "validation", "test"];

pub fn read(root: &Path) -> Result<DataSet> {
    let mut names = Vec::new();
    for entry in root.read_dir()? {
        let entry = entry?;
        if entry.path().is_dir() && !media::is_hidden(&entry.file_name()) {
            names.push(entry.file_name());
        }
    }
    names.sort();
    ensure!(
        !names.is_empty(),
        "it has no folder for each class. For COCO's format name the .json, and for YOLO's the .yaml"
    );
    ensure!(
        !names
            .iter()
            .all(|name| PARTS.iter().any(|part| name == part)),
        "its folders are parts of a data set, not classes. Name one of them"
    );
    let mut set = DataSet {
        format: Format::Folders,
        classes: Vec::new(),
        pictures: Vec::new(),
        descriptions: Vec::new(),
    };
    for (class, name) in names.iter().enumerate() {
        let truth = Truth {
            class,
            ..Truth::default()
        };
        let files = media::list(&root.join(name), media::is_picture, None)?;
        set.pictures.extend(
            files
                .into_iter()
                .map(|file| Picture::named(file, vec![truth])),
        );
        let name = name.to_string_lossy().into_owned();
        set.classes.push(Class {
            number: name.parse().ok(),
            name: Some(name),
        });
    }
    Ok(set)
}
