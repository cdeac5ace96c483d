//! Keeps the outputs from destroying anything.

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::description::config::Config;
use crate::description::model_file::read_onnx;
use anyhow::{Context, Result, bail};
use tempfile::TempPath;

use super::Arguments;

/// A file by whatever name, whether it exists or not.
#[derive(PartialEq)]
enum Identity {
    Inode(u64, u64),
    Unborn(PathBuf),
}

fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    folder.unwrap_or(Path::new("."))
}

fn identify(path: &Path) -> std::io::Result<Identity> {
    Ok(match path.metadata() {
        Ok(file) => Identity::Inode(file.dev(), file.ino()),
        Err(_) => {
            let name = path.file_name().unwrap_or_default();
            Identity::Unborn(folder_of(path).canonicalize()?.join(name))
        }
    })
}

/// Refuses an output that has no folder to go in, or that is an input or another output.
pub fn check(arguments: &Arguments, uri: &str, config: &Config) -> Result<()> {
    let input = glib::filename_from_uri(uri).ok().map(|(path, _)| path);
    let inputs = [
        ("the input", &input),
        ("the config", &arguments.model.config),
        ("the model", &config.engine.onnx_file),
        ("the engine", &config.engine.engine_file),
        ("the custom library", &config.engine.custom_lib),
        ("the calibration cache", &config.engine.int8_calib_file),
        ("the label file", &config.decode.label_file),
        ("the mean file", &config.input.mean_file),
    ];
    let known = |(role, path): (_, &Option<PathBuf>)| Some((role, identify(path.as_ref()?).ok()?));
    let mut taken: Vec<_> = inputs.into_iter().filter_map(known).collect();
    let outputs = [
        ("--json", &arguments.json),
        ("--output", &arguments.output),
        ("--network-input", &arguments.network_input),
    ];
    // Only a file that exists can hold weights, and finding those takes a read of the model.
    let exists = |path: &Option<PathBuf>| path.as_deref().is_some_and(Path::is_file);
    if outputs.iter().any(|(_, path)| exists(path)) {
        let weights = weights_of(config).into_iter();
        let weights = weights.filter_map(|path| identify(&path).ok());
        taken.extend(weights.map(|identity| ("the model's weights", identity)));
    }
    for (option, path) in outputs {
        let Some(path) = path else { continue };
        let name = path.display();
        if path.is_dir() {
            bail!("{option} {name} is a folder");
        }
        let identity = identify(path).with_context(|| format!("cannot write {name}"))?;
        if let Some((role, _)) = taken.iter().find(|(_, other)| *other == identity) {
            bail!("{option} {name} would overwrite {role}");
        }
        taken.push((option, identity));
    }
    Ok(())
}

fn weights_of(config: &Config) -> Vec<PathBuf> {
    let model = config.engine.onnx_file.as_deref();
    let summary = model.and_then(|path| read_onnx(path).ok());
    summary.unwrap_or_default().external_files
}

pub fn is_standard_output(path: &Path) -> bool {
    let [named, standard] = [path, Path::new("/dev/stdout")].map(|path| identify(path).ok());
    path == Path::new("-") || (named.is_some() && named == standard)
}

/// A file that takes its destination's place only once it is whole.
pub struct Draft {
    pub path: TempPath,
    name: PathBuf,
    /// Where `name` leads, if it is a link.
    destination: PathBuf,
}

impl Draft {
    pub fn new(name: &Path) -> Result<Self> {
        Self::create(name).with_context(|| format!("cannot write {}", name.display()))
    }

    fn create(name: &Path) -> Result<Self> {
        let earlier = name.metadata().ok();
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            bail!("it is not a regular file");
        }
        let destination = name.canonicalize().unwrap_or_else(|_| name.to_owned());
        // A private file stays private.
        let mode = earlier.map_or(0o666, |earlier| earlier.mode() & 0o777 | 0o600);
        let file = tempfile::Builder::new()
            .prefix("rsinfer-")
            .suffix(".part")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder_of(&destination))?;
        Ok(Self {
            path: file.into_temp_path(),
            name: name.to_owned(),
            destination,
        })
    }

    pub fn keep(self) -> Result<()> {
        let name = self.name.display();
        let kept = self.path.persist(&self.destination);
        kept.with_context(|| format!("cannot write {name}"))?;
        crate::front::command::terminal::tell(format_args!("Wrote {name}"));
        Ok(())
    }
}
