//! The file in which one element's process leaves its results, frame by frame.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::front::command::difference::Finding;

/// The seconds since the first frame, and a frame's findings.
type Entry = (f64, Vec<Finding>);

pub struct Recorder {
    file: BufWriter<File>,
    began: Option<Instant>,
}

impl Recorder {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            file: BufWriter::new(File::create(path)?),
            began: None,
        })
    }

    pub fn add(&mut self, findings: Vec<Finding>) -> Result<()> {
        let seconds = self
            .began
            .get_or_insert_with(Instant::now)
            .elapsed()
            .as_secs_f64();
        let written = rmp_serde::encode::write::<_, Entry>(&mut self.file, &(seconds, findings));
        written.context("cannot keep the results in TMPDIR")
    }

    pub fn finish(&mut self) -> Result<()> {
        self.file
            .flush()
            .context("cannot keep the results in TMPDIR")
    }
}

pub struct Record {
    file: BufReader<File>,
    frames: u64,
    seconds: f64,
}

impl Record {
    pub fn new(file: File) -> Self {
        Self {
            file: BufReader::new(file),
            frames: 0,
            seconds: 0.0,
        }
    }

    pub fn next(&mut self) -> Result<Option<Vec<Finding>>> {
        if self.file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (seconds, findings): Entry = rmp_serde::from_read(&mut self.file)?;
        self.frames += 1;
        self.seconds = seconds;
        Ok(Some(findings))
    }

    /// Frames a second, from the first to the last that has been read.
    pub fn rate(&self) -> Option<f64> {
        (self.frames > 1).then(|| (self.frames - 1) as f64 / self.seconds)
    }
}
