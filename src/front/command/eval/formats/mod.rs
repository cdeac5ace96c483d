//! Tells the formats of data sets apart.

mod coco;
mod folders;
mod text;
mod yolo;

use std::path::Path;

use anyhow::{Result, bail};

use super::data_set::DataSet;
use crate::front::command::options::suffix;

pub fn read(path: &Path, images: Option<&Path>) -> Result<DataSet> {
    let set = if path.metadata()?.is_dir() {
        read_folder(path, images)?
    } else {
        match suffix(path).as_str() {
            "json" => coco::read(path, images)?,
            "yaml" | "yml" => yolo::read_described(path, images)?,
            _ => bail!("a data set is a folder, or a file that ends in .json or .yaml"),
        }
    };
    if set.pictures.iter().all(|picture| picture.truths.is_empty()) {
        bail!("none of its {} pictures has a label", set.pictures.len());
    }
    Ok(set)
}

fn read_folder(folder: &Path, images: Option<&Path>) -> Result<DataSet> {
    let description = folder.join("data.yaml");
    if description.is_file() {
        yolo::read_described(&description, images)
    } else if folder.join("images").is_dir() && folder.join("labels").is_dir() {
        yolo::read_bare(folder, images)
    } else if images.is_some() {
        bail!("it has a folder for each class, so --images has no meaning")
    } else {
        folders::read(folder)
    }
}
