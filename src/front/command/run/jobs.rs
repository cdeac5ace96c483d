//! Which files a run reads, and where it draws each.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Arguments;
use super::drawing::{self, Drawing};
use crate::front::command::files::Taken;
use crate::front::command::media;
use crate::front::flow::decoding;

pub struct Job {
    pub input: PathBuf,
    pub output: Option<PathBuf>,
}

/// Refuses all that can be seen to be wrong before a model is loaded.
pub fn plan(arguments: &Arguments, mut taken: Taken) -> Result<Vec<Job>> {
    let output = arguments.output.as_deref();
    let has_many = arguments.has_many_inputs();
    let jobs = if has_many {
        many(&arguments.inputs, output)?
    } else {
        let input = arguments.inputs[0].clone();
        decoding::uri(&input)?;
        let output = arguments.output.clone();
        vec![Job { input, output }]
    };
    for job in &jobs {
        let named = job
            .input
            .to_str()
            .and_then(|uri| glib::filename_from_uri(uri).ok());
        taken.protect(
            "the input",
            named.as_ref().map_or(&job.input, |(path, _)| path),
        );
    }
    if let Some(path) = &arguments.json {
        taken.claim("--json", path)?;
    }
    for path in jobs.iter().filter_map(|job| job.output.as_deref()) {
        if has_many {
            taken.claim_in_new_folder("--output", path)?;
        } else {
            taken.claim("--output", path)?;
            Drawing::new(path)?;
        }
    }
    if let Some(path) = &arguments.network_input {
        taken.claim("--network-input", path)?;
    }
    Ok(jobs)
}

fn many(inputs: &[PathBuf], folder: Option<&Path>) -> Result<Vec<Job>> {
    if let Some(folder) = folder.filter(|it| !it.is_dir() && drawing::can_write(it)) {
        bail!(
            "for several inputs, --output names a folder, not {}",
            folder.display()
        );
    }
    // Each file, and its name below the output's folder.
    let mut files = Vec::new();
    for input in inputs {
        let is_address = input.to_string_lossy().contains("://");
        let own_name = match input.file_name().filter(|_| !is_address) {
            Some(name) => PathBuf::from(name),
            // An address may hold a password.
            None => format!("input-{}", files.len() + 1).into(),
        };
        if !input.is_dir() {
            files.push((input.clone(), own_name));
            continue;
        }
        let found = media::list(input, media::is_picture_or_video, folder)?;
        if found.is_empty() {
            bail!("{} has no pictures or videos", input.display());
        }
        let start = if inputs.len() > 1 {
            own_name
        } else {
            PathBuf::new()
        };
        for file in found {
            let name = start.join(file.strip_prefix(input)?);
            files.push((file, name));
        }
    }
    let job = |(input, name): (PathBuf, PathBuf)| Job {
        input,
        output: folder.map(|folder| writable(folder.join(name))),
    };
    let jobs = Vec::from_iter(files.into_iter().map(job));
    require_own_outputs(&jobs)?;
    Ok(jobs)
}

fn require_own_outputs(jobs: &[Job]) -> Result<()> {
    let mut inputs = HashMap::new();
    for job in jobs {
        if let Some(output) = &job.output
            && let Some(earlier) = inputs.insert(output, &job.input)
        {
            bail!(
                "{} and {} would both be drawn into {}. Run them apart, each with its own --output",
                earlier.display(),
                job.input.display(),
                output.display()
            );
        }
    }
    Ok(())
}

/// A kind of file that cannot be written gets a further suffix, so that names stay apart.
fn writable(name: PathBuf) -> PathBuf {
    if drawing::can_write(&name) {
        return name;
    }
    name.with_added_extension(if media::is_picture(&name) {
        "png"
    } else {
        "mp4"
    })
}
