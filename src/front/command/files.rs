//! Keeps the outputs from destroying anything.

use std::collections::HashMap;
use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::description::config::Config;
use crate::description::model_file::read_onnx;
use anyhow::{Context, Result, bail};
use tempfile::TempPath;

/// A file by whatever name, whether it exists or not.
#[derive(PartialEq, Eq, Hash)]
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

pub fn is_same(first: &Path, second: &Path) -> bool {
    matches!((identify(first), identify(second)), (Ok(first), Ok(second)) if first == second)
}

/// The files that a command reads or has set out to write, each with its role.
#[derive(Default)]
pub struct Taken {
    roles: HashMap<Identity, &'static str>,
    /// The models whose weights have not been looked for yet.
    models: Vec<Config>,
}

impl Taken {
    pub fn protect(&mut self, role: &'static str, path: &Path) {
        if let Ok(identity) = identify(path) {
            self.roles.entry(identity).or_insert(role);
        }
    }

    /// All that a model is made of. `file` is its config's.
    pub fn protect_model(&mut self, file: Option<&Path>, config: &Config) {
        let engine = &config.engine;
        for (role, path) in [
            ("the config", file),
            ("the model", engine.onnx_file.as_deref()),
            ("the engine", engine.engine_file.as_deref()),
            ("the custom library", engine.custom_lib.as_deref()),
            ("the calibration cache", engine.int8_calib_file.as_deref()),
            ("the label file", config.decode.label_file.as_deref()),
            ("the mean file", config.input.mean_file.as_deref()),
        ] {
            path.inspect(|path| self.protect(role, path));
        }
        self.models.push(config.clone());
    }

    /// Refuses an output that has no folder to go in, or that is an input or another output.
    pub fn claim(&mut self, option: &'static str, path: &Path) -> Result<()> {
        let name = path.display();
        if path.is_dir() {
            bail!("{option} {name} is a folder");
        }
        // Only a file that exists can hold weights, and finding those takes a read of the model.
        if path.is_file() {
            for weights in std::mem::take(&mut self.models).iter().flat_map(weights_of) {
                self.protect("the model's weights", &weights);
            }
        }
        let identity = identify(path).with_context(|| format!("cannot write {name}"))?;
        match self.roles.insert(identity, option) {
            Some(role) => bail!("{option} {name} would overwrite {role}"),
            None => Ok(()),
        }
    }

    /// As [`Self::claim`], but it makes the folder.
    pub fn claim_in_new_folder(&mut self, option: &'static str, path: &Path) -> Result<()> {
        let folder = folder_of(path);
        let made = std::fs::create_dir_all(folder);
        made.with_context(|| format!("cannot make the folder {}", folder.display()))?;
        self.claim(option, path)
    }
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

    /// Writes a whole file.
    pub fn save(name: &Path, bytes: &[u8]) -> Result<()> {
        let draft = Self::new(name)?;
        let written = std::fs::write(&draft.path, bytes);
        written.with_context(|| format!("cannot write {}", name.display()))?;
        draft.keep()
    }

    pub fn keep(self) -> Result<()> {
        let name = self.name.display();
        let kept = self.path.persist(&self.destination);
        kept.with_context(|| format!("cannot write {name}"))?;
        crate::front::command::terminal::tell(format_args!("Wrote {name}"));
        Ok(())
    }
}
