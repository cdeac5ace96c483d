//! Prints the objects that a model finds in a picture.

use std::path::Path;

use anyhow::{Result, bail};
use gstrsinfer::{Detection, Item, Model, Picture};

pub fn detect(model: &Path, picture: &Path) -> Result<Vec<Detection>> {
    let model = Model::from_file(model, &[])?;
    let pixels = image::open(picture)?.into_rgb8();
    let picture = Picture::rgb(pixels.width(), pixels.height(), pixels.into_raw())?;
    let results = model.infer(&[Item::whole(&picture)])?;
    Ok(results[0].objects().to_vec())
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [model, picture] = arguments.as_slice() else {
        bail!("usage: detect MODEL PICTURE");
    };
    for object in detect(model.as_ref(), picture.as_ref())? {
        let label = object.label.as_deref().unwrap_or("?");
        println!("{label} {:.2} at {:?}", object.confidence, object.rect);
    }
    Ok(())
}
