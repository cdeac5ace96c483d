//! Keeps the outputs from destroying anything.

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gstrsinfer::config::Config;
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
    let config_file = arguments.model.config.as_ref().map(PathBuf::from);
    let inputs = [
        ("the input", &input),
        ("the config", &config_file),
        ("the model", &config.engine.onnx_file),
        ("the engine", &config.engine.engine_file),
        ("the custom library", &config.engine.custom_lib),
        ("the calibration cache", &config.engine.int8_calib_file),
        ("the label file", &config.decode.label_file),
        ("the mean file", &config.input.mean_file),
    ];
    let known = |(role, path): (_, &Option<PathBuf>)| Some((role, identify(path.as_ref()?).ok()?));
    let mut taken: Vec<_> = inputs.into_iter().filter_map(known).collect();
    for (option, path) in [
        ("--json", &arguments.json),
        ("--output", &arguments.output),
        ("--network-input", &arguments.network_input),
    ] {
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

/// A file that takes its destination's place only once it is whole.
pub struct Draft {
    pub path: TempPath,
    destination: PathBuf,
}

impl Draft {
    pub fn new(destination: &Path) -> Result<Self> {
        let file = tempfile::Builder::new()
            .prefix(destination.file_name().unwrap_or_default())
            .suffix(".part")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder_of(destination));
        let file = file.with_context(|| format!("cannot write {}", destination.display()))?;
        Ok(Self {
            path: file.into_temp_path(),
            destination: destination.to_owned(),
        })
    }

    pub fn keep(self) -> Result<()> {
        let name = self.destination.display();
        let kept = self.path.persist(&self.destination);
        kept.with_context(|| format!("cannot write {name}"))?;
        crate::terminal::tell(format_args!("Wrote {name}"));
        Ok(())
    }
}
