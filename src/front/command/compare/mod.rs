//! `rsinfer compare`: one config and one video through nvinfer and through rsinfer.

mod record;
mod side;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gst::prelude::*;

pub use side::{SIDE_COMMAND, SideArguments, run_side};

use super::difference::{Difference, Finding, Illustrator, Side, Worst};
use super::files::Taken;
use super::reading::{Reading, Wish};
use super::terminal::{print, row};
use crate::description::config;
use crate::stream::frames;
use record::Record;

const CONTENDERS: [&str; 2] = ["nvinfer", "rsinfer"];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    trial: side::Trial,
    /// The share of results that must agree, in percent
    #[arg(long, value_name = "PERCENT", default_value_t = 95.0, value_parser = percent)]
    min_agreement: f64,
    /// Takes every box as upright, for a parser that leaves the angle unset
    #[arg(long)]
    ignore_angles: bool,
    /// Draws the frames that differ most into this folder
    #[arg(short, long, value_name = "FOLDER", default_value = "differences")]
    output: PathBuf,
    /// How many of those frames to list and draw
    #[arg(long, value_name = "N", default_value_t = 5)]
    worst: u8,
}

fn percent(text: &str) -> Result<f64> {
    match text.trim_end_matches('%').parse()? {
        share if share > 0.0 && share <= 1.0 => bail!("it is in percent, as in 95"),
        value @ 0.0..=100.0 => Ok(value),
        _ => bail!("it must be from 0 to 100"),
    }
}

struct FrameOfBoth {
    number: u64,
    findings: [Vec<Finding>; 2],
    difference: Difference,
}

struct Tally {
    frames: u64,
    results: [usize; 2],
    disagreeing: usize,
    has_turned_boxes: [bool; 2],
    worst: Worst<FrameOfBoth>,
}

impl Tally {
    fn advice(&self) -> &'static str {
        match self.has_turned_boxes {
            [true, false] => {
                "nvinfer's boxes are turned, and rsinfer's are upright. Parsers from before \
                 DeepStream 9 leave the angle unset; for one of those, add --ignore-angles. If \
                 this one sets it, add --keys zero-parser-angle=0"
            }
            _ => {
                "The manual's page 'Replacing nvinfer' lists where rsinfer differs on purpose, \
                 and --keys tries the keys that undo that"
            }
        }
    }
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let trial = &arguments.trial;
    super::start_gstreamer()?;
    require_deepstream()?;
    let mut taken = Taken::default();
    taken.protect("the video", &trial.video);
    for file in [&trial.config].into_iter().chain(&trial.after) {
        taken.protect_model(Some(file), &config::load(file)?.config);
    }
    let first = Reading::without_model()?.read_picture(&trial.video)??;
    let size = frames::size_in(&first.caps).context("the video has no size")?;

    let [theirs, ours] = CONTENDERS;
    let mut records = [
        side::run(theirs, trial, size)?,
        side::run(ours, trial, size)?,
    ];
    let tally = tally(&mut records, arguments)?;
    let all = tally.results[0] + tally.results[1];
    ensure!(
        all > 0,
        "neither element has found anything, so there is nothing to compare. A config with \
         process-mode=2 needs its detector's config in --after"
    );
    let share = 100.0 * (all - tally.disagreeing) as f64 / all as f64;
    row("Frames", tally.frames);
    for (index, name) in CONTENDERS.into_iter().enumerate() {
        let rate = records[index]
            .rate()
            .map(|rate| format!(", {rate:.1} frames a second"));
        row(
            name,
            format_args!(
                "{} results{}",
                tally.results[index],
                rate.unwrap_or_default()
            ),
        );
    }
    // Rounded down, so that it never looks as if it had passed.
    row(
        "Agreement",
        format_args!("{:.2}%", (share * 100.0).floor() / 100.0),
    );
    show_worst(&tally.worst, &trial.video, &arguments.output, taken)?;
    let least = arguments.min_agreement;
    ensure!(
        share >= least,
        "fewer than {least}% of the results agree. {}",
        tally.advice()
    );
    Ok(())
}

fn require_deepstream() -> Result<()> {
    let plugin = gst::ElementFactory::find("nvinfer").and_then(|factory| factory.plugin());
    match plugin {
        None => bail!(
            "nvinfer is not installed, so there is nothing to compare with. Run this where \
             DeepStream is, and `gst-inspect-1.0 nvinfer` finds it"
        ),
        Some(plugin) if plugin.plugin_name() == env!("CARGO_PKG_NAME") => {
            bail!("nvinfer is rsinfer under that name here. Unset RSINFER_REPLACE_NVINFER")
        }
        Some(_) => Ok(()),
    }
}

fn tally(records: &mut [Record; 2], arguments: &Arguments) -> Result<Tally> {
    let mut tally = Tally {
        frames: 0,
        results: [0; 2],
        disagreeing: 0,
        has_turned_boxes: [false; 2],
        worst: Worst::new(arguments.worst.into()),
    };
    loop {
        let mut findings = match (records[0].next()?, records[1].next()?) {
            (Some(theirs), Some(ours)) => [theirs, ours],
            (None, None) => return Ok(tally),
            (theirs, _) => bail!(
                "{} has passed only {} frames, and the other element more",
                CONTENDERS[usize::from(theirs.is_some())],
                tally.frames
            ),
        };
        if arguments.ignore_angles {
            findings.iter_mut().flatten().for_each(Finding::set_upright);
        }
        for (has_turned, findings) in tally.has_turned_boxes.iter_mut().zip(&findings) {
            *has_turned |= findings.iter().any(Finding::is_turned);
        }
        let difference = Difference::between([&findings[0], &findings[1]]);
        let disagreeing = difference.disagreeing();
        tally.disagreeing += disagreeing;
        tally.results = [0, 1].map(|side| tally.results[side] + findings[side].len());
        let weight = if disagreeing > 0 {
            difference.weight
        } else {
            0.0
        };
        let frame = FrameOfBoth {
            number: tally.frames,
            findings,
            difference,
        };
        tally.worst.offer(weight, frame);
        tally.frames += 1;
    }
}

/// Decodes the video once more, for the pixels.
fn show_worst(
    worst: &Worst<FrameOfBoth>,
    video: &Path,
    folder: &Path,
    mut taken: Taken,
) -> Result<()> {
    let frames = Vec::from_iter(worst.frames.iter().map(|(_, frame)| frame));
    let Some(last) = frames.iter().map(|frame| frame.number).max() else {
        return Ok(());
    };
    let file_of = |frame: &FrameOfBoth| folder.join(format!("frame-{}.png", frame.number));
    print("\nThe frames that differ most:");
    for frame in &frames {
        let (odd, all) = (frame.difference.disagreeing(), frame.difference.count());
        print(format_args!(
            "  frame {}: {odd} of {all} results",
            frame.number
        ));
        taken.claim_in_new_folder("--output", &file_of(frame))?;
    }
    let mut illustrator = Illustrator::new(0.0)?;
    let mut number = 0;
    Reading::without_model()?.read(video, |decoded, _| {
        if let Some(frame) = frames.iter().find(|frame| frame.number == number) {
            let sides = [0, 1].map(|side| Side {
                title: CONTENDERS[side],
                findings: &frame.findings[side],
                agrees: &frame.difference.agrees[side],
            });
            illustrator.write(&file_of(frame), &decoded.rgb()?, sides)?;
        }
        number += 1;
        Ok(if number > last {
            Wish::Enough
        } else {
            Wish::More
        })
    })?
}
