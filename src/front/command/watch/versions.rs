//! Notices when the cameras file changes, and keeps the version to go back to.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::file;

/// A changed file is applied once two looks in a row find it the same.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Some mistakes, such as a wrong decoder, show only on real frames. A failure of new models
/// within this time is taken for one.
const PROBATION: Duration = Duration::from_secs(60);

/// The file's bytes, or why it cannot be read.
type Look = Result<Vec<u8>, String>;

pub struct Versions {
    path: PathBuf,
    last_look: (Instant, Look),
    /// The latest that was applied or refused.
    handled: Look,
    running: Vec<u8>,
    /// What ran before the models changed, and when they did.
    earlier: Option<(Instant, Vec<u8>)>,
}

impl Versions {
    pub fn new(path: PathBuf, running: Vec<u8>) -> Self {
        Self {
            path,
            last_look: (Instant::now(), Ok(running.clone())),
            handled: Ok(running.clone()),
            running,
            earlier: None,
        }
    }

    /// Gives each new version once.
    pub fn change(&mut self) -> Option<Result<Vec<u8>>> {
        if self.last_look.0.elapsed() < LOOK_EVERY {
            return None;
        }
        let found = file::read(&self.path).map_err(|cause| cause.to_string());
        let is_settled = found == self.last_look.1;
        self.last_look = (Instant::now(), found.clone());
        if !is_settled || found == self.handled {
            return None;
        }
        self.handled = found.clone();
        Some(found.map_err(anyhow::Error::msg))
    }

    pub fn accept(&mut self, bytes: Vec<u8>, has_new_models: bool) {
        let previous = std::mem::replace(&mut self.running, bytes);
        if has_new_models {
            self.earlier = Some((Instant::now(), previous));
        }
    }

    /// The version to run after a failure of the models, if they were new.
    pub fn fall_back(&mut self) -> Option<&[u8]> {
        let (_, earlier) =
            (self.earlier.take()).filter(|(since, _)| since.elapsed() < PROBATION)?;
        self.running = earlier;
        Some(&self.running)
    }
}
