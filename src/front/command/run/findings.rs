//! Each frame's results: into the JSON file, onto the terminal and into the summary.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::stream::report::{Existing, LineWriter};
use anyhow::{Context, Result};

use super::brief::Line;
use crate::front::command::files::is_standard_output;
use crate::front::command::terminal::{self, printable, tell, tell_results};
use crate::front::flow::secrets;

/// The most results that a frame's line names.
const MOST_SHOWN: usize = 12;

#[derive(Default)]
struct Tally {
    frames: u64,
    most_at_once: usize,
}

pub struct Findings {
    json_path: Option<PathBuf>,
    /// Opened for the first line, so that a failed start leaves an earlier file alone.
    json: Option<LineWriter>,
    prints_json: bool,
    shows_frames: bool,
    file: Option<File>,
    frames: u64,
    tallies: BTreeMap<String, Tally>,
    has_failed: bool,
    fault: Option<anyhow::Error>,
}

/// One of several inputs.
struct File {
    name: String,
    /// How many frames those before it had.
    earlier_frames: u64,
}

impl File {
    /// The line with this file's name, and with the frame's number within it.
    fn label(&self, json: &str) -> Result<String> {
        let mut line: serde_json::Map<_, _> = serde_json::from_str(json)?;
        let number = line.get("frame").and_then(|it| it.as_u64());
        let number = number
            .unwrap_or_default()
            .saturating_sub(self.earlier_frames);
        line.insert("frame".into(), number.into());
        line.insert("file".into(), self.name.as_str().into());
        Ok(serde_json::to_string(&line)?)
    }
}

impl Findings {
    pub fn new(json_path: Option<PathBuf>, quiet: bool) -> Self {
        let prints_json = json_path.as_deref().is_some_and(is_standard_output);
        Self {
            shows_frames: !quiet && !prints_json,
            prints_json,
            json_path: json_path.filter(|_| !prints_json),
            json: None,
            file: None,
            frames: 0,
            tallies: BTreeMap::new(),
            has_failed: false,
            fault: None,
        }
    }

    pub fn begin_file(&mut self, input: &Path, earlier_frames: u64) {
        self.file = Some(File {
            name: secrets::hide(&input.to_string_lossy()),
            earlier_frames,
        });
    }

    pub fn frames(&self) -> u64 {
        self.frames
    }

    /// Why results are no longer being written, once.
    pub fn take_fault(&mut self) -> Option<anyhow::Error> {
        self.fault.take()
    }

    pub fn add(&mut self, json: &str) {
        self.frames += 1;
        if !self.has_failed {
            self.fault = self.pass_on(json).err();
            self.has_failed = self.fault.is_some();
        }
    }

    /// Waits for the readers of the last lines.
    pub fn finish(&mut self) -> Result<()> {
        if self.has_failed {
            return self.take_fault().map_or(Ok(()), Err);
        }
        if let Some((writer, path)) = self.json.as_ref().zip(self.json_path.as_ref()) {
            terminal::finish(writer).with_context(|| format!("cannot write {}", path.display()))?;
        }
        terminal::finish_output()
    }

    fn pass_on(&mut self, json: &str) -> Result<()> {
        let labelled = self.file.as_ref().map(|file| file.label(json));
        let labelled = labelled.transpose()?;
        let json = labelled.as_deref().unwrap_or(json);
        self.record(json)?;
        self.show(json)
    }

    fn record(&mut self, json: &str) -> Result<()> {
        if self.prints_json {
            return terminal::print_result(json.into());
        }
        let Some(path) = &self.json_path else {
            return Ok(());
        };
        let failure = || format!("cannot write {}", path.display());
        let writer = match &mut self.json {
            Some(writer) => writer,
            none => {
                let writer = LineWriter::open(path, Existing::Replace).with_context(failure)?;
                if writer.lacked_reader() {
                    tell(format_args!("Waiting for a reader of {}", path.display()));
                }
                none.insert(writer)
            }
        };
        terminal::write_line(writer, json.into()).with_context(failure)
    }

    fn show(&mut self, json: &str) -> Result<()> {
        let line: Line = serde_json::from_str(json)?;
        let frame = line.frame;
        let results = line.results();
        let mut counts = BTreeMap::<&str, usize>::new();
        for (name, _) in &results {
            *counts.entry(name).or_default() += 1;
        }
        for (name, count) in counts {
            let tally = self.tallies.entry(name.into()).or_default();
            tally.frames += 1;
            tally.most_at_once = tally.most_at_once.max(count);
        }
        if !self.shows_frames {
            return Ok(());
        }
        let shown = results.iter().take(MOST_SHOWN);
        let mut shown: Vec<_> = shown
            .map(|(name, figure)| format!("{name} {figure}"))
            .collect();
        match results.len() {
            0 => shown.push("nothing".into()),
            1..=MOST_SHOWN => {}
            count => shown.push(format!("and {} more", count - MOST_SHOWN)),
        }
        let file = self.file.as_ref().map(|file| file.name.clone() + ", ");
        let line = format!(
            "{}frame {frame}: {}",
            file.unwrap_or_default(),
            shown.join(", ")
        );
        // A line break in a label would pass for another frame's line.
        terminal::print_result(printable(line).replace('\n', " "))
    }

    /// `stats` is the element's property.
    pub fn summarise(&self, stats: &gst::StructureRef) {
        let backend = stats.get::<&str>("backend").unwrap_or_default();
        let rate = stats
            .get::<f64>("mean-frames-per-second")
            .unwrap_or_default();
        match self.frames {
            1 => tell(format_args!("1 frame, with {backend}")),
            frames => tell(format_args!(
                "{frames} frames, {rate:.1} a second, with {backend}"
            )),
        }
        if self.frames > 1 || !self.shows_frames {
            let mut tallies: Vec<_> = self.tallies.iter().collect();
            tallies.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.frames));
            for (name, tally) in tallies {
                let frames = tally.frames;
                let most = tally.most_at_once;
                tell_results(format_args!(
                    "  {name}: in {frames} of them, up to {most} at once"
                ));
            }
        }
        if self.tallies.is_empty() && !self.has_failed {
            explain_nothing(stats);
        }
    }
}

fn explain_nothing(stats: &gst::StructureRef) {
    if stats.get("items") == Ok(0u64) {
        tell("Nothing was inferred. A config with process-mode=2 needs a detector before it.");
    } else {
        tell(
            "Nothing was found. Try a lower --threshold, look at the --network-input, and compare \
             the preprocessing that `rsinfer check` prints with the model's training.",
        );
    }
    for (name, count) in stats.iter() {
        let is_loss = name.starts_with("skipped-") || name.starts_with("dropped-");
        if let Some(count) = count
            .get::<u64>()
            .ok()
            .filter(|&count| is_loss && count > 0)
        {
            tell(format_args!("  {name}: {count}"));
        }
    }
}
