//! `rsinfer eval`: a model's accuracy on a data set, through the element.

mod classes;
mod contender;
mod data_set;
mod detections;
mod formats;
mod precision;
mod report;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::difference::{Difference, Finding, Illustrator, Side, Worst};
use super::files::{Draft, Taken};
use super::options::{self, ModelOptions};
use super::reading::{self, Reading};
use super::terminal::{self, Bar, print};
use classes::Matching;
use contender::Contender;
use data_set::{DataSet, Picture};

/// Far more is found than a user would keep. The pictures show only what has this confidence.
const LEAST_DRAWN_CONFIDENCE: f32 = 0.25;
const TITLES: [&str; 2] = ["A", "B"];

#[derive(clap::Args)]
pub struct Arguments {
    /// COCO's annotations (.json), YOLO's data.yaml or folder, or a folder with one for each class
    data_set: PathBuf,
    /// The folder of the pictures, where it is not the usual one
    #[arg(long, value_name = "FOLDER")]
    images: Option<PathBuf>,
    /// How the model's classes are paired with the data set's
    #[arg(long, value_name = "BY")]
    match_classes: Option<Matching>,
    /// The confidence that a result needs [default: 0.001 for a detector, 0 for a classifier]
    #[arg(short, long, value_parser = options::threshold)]
    threshold: Option<f32>,
    /// A second run with these options changed, as in "--fp16" or "other.onnx"
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, value_parser = options::quoted())]
    against: Option<ModelOptions>,
    /// Draws the pictures on which the two runs differ most into this folder
    #[arg(short, long, value_name = "FOLDER", requires = "against")]
    output: Option<PathBuf>,
    /// How many of those pictures to list and draw
    #[arg(long, value_name = "N", default_value_t = 5)]
    worst: u8,
    /// Writes the figures as JSON
    #[arg(short, long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Writes the first run's objects in COCO's format for results
    #[arg(long, value_name = "FILE")]
    detections: Option<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
}

struct PictureOfBoth<'a> {
    picture: &'a Picture,
    findings: Vec<Vec<Finding>>,
    difference: Difference,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let mut prepared = vec![arguments.model.prepare()?];
    if let Some(changes) = &arguments.against {
        prepared.push(arguments.model.prepare_with(Some(changes))?);
    }
    let set = formats::read(&arguments.data_set, arguments.images.as_deref())
        .with_context(|| format!("cannot use {}", arguments.data_set.display()))?;
    let mut taken = Taken::default();
    set.files()
        .for_each(|file| taken.protect("the data set", file));
    for model in &prepared {
        taken.protect_model(model.config_file.as_deref(), &model.request.config);
    }
    for (option, path) in [
        ("--json", &arguments.json),
        ("--detections", &arguments.detections),
    ] {
        path.as_ref()
            .map_or(Ok(()), |path| taken.claim(option, path))?;
    }
    ensure!(
        set.has_boxes() || arguments.detections.is_none(),
        "--detections needs a data set with boxes"
    );

    let start = |model| Contender::start(model, &set, arguments.threshold, arguments.match_classes);
    let mut contenders = prepared
        .into_iter()
        .map(start)
        .collect::<Result<Vec<_>>>()?;
    let mut worst = Worst::new(arguments.worst.into());
    let bad_pictures = run(&set, &mut contenders, &mut worst)?;
    ensure!(
        bad_pictures < set.pictures.len(),
        "none of the pictures could be used"
    );

    let figures = Vec::from_iter(contenders.iter().map(|it| it.figures(&set)));
    report::print_tables(&set, &figures);
    if let Some(path) = &arguments.json {
        Draft::save(path, &report::json(&set, &figures)?)?;
    }
    if let Some(path) = &arguments.detections {
        Draft::save(path, &detections::json(&set, &contenders[0].seen)?)?;
    }
    if arguments.against.is_some() {
        show_worst(&worst, arguments, taken)?;
    }
    if bad_pictures > 0 {
        bail!("{bad_pictures} of the pictures could not be used, and the figures leave them out");
    }
    Ok(())
}

/// Returns the number of pictures that could not be used.
fn run<'a>(
    set: &'a DataSet,
    contenders: &mut [Contender],
    worst: &mut Worst<PictureOfBoth<'a>>,
) -> Result<usize> {
    let bar = Bar::new(set.pictures.len());
    let mut bad_pictures = 0;
    for (index, picture) in set.pictures.iter().enumerate() {
        bar.show(index as f64, index as u64);
        let looks = contenders.iter_mut().map(|it| it.look_at(picture));
        let looks = looks.collect::<Result<Vec<_>>>()?;
        let looks = match looks.into_iter().collect::<Result<Vec<_>>>() {
            Ok(looks) => looks,
            Err(cause) => {
                reading::report_bad(&picture.file, &cause);
                bad_pictures += 1;
                continue;
            }
        };
        for (contender, look) in contenders.iter_mut().zip(&looks) {
            contender.note(index, look);
        }
        let findings = Vec::from_iter(looks.into_iter().map(|look| look.findings));
        if let [first, second] = &findings[..] {
            let difference = Difference::between([first, second]);
            let weight = difference.weight;
            worst.offer(
                weight,
                PictureOfBoth {
                    picture,
                    findings,
                    difference,
                },
            );
        }
    }
    Ok(bad_pictures)
}

fn show_worst(worst: &Worst<PictureOfBoth>, arguments: &Arguments, mut taken: Taken) -> Result<()> {
    if worst.frames.is_empty() {
        if arguments.worst > 0 {
            print("\nA and B give the same results on every picture.");
            terminal::tell("If B was to differ, see that `rsinfer check` shows its change.");
        }
        return Ok(());
    }
    print("\nThe pictures that differ most, by the confidence that is missing or has moved:");
    for (weight, both) in &worst.frames {
        print(format_args!(
            "  {weight:7.3}  {}",
            both.picture.file.display()
        ));
    }
    let Some(folder) = &arguments.output else {
        return Ok(());
    };
    let mut reading = Reading::without_model()?;
    let mut illustrator = Illustrator::new(LEAST_DRAWN_CONFIDENCE)?;
    for (place, (_, both)) in (1..).zip(&worst.frames) {
        let file = &both.picture.file;
        let stem = file.file_stem().unwrap_or_default().display();
        let path = folder.join(format!("{place}-{stem}.png"));
        taken.claim_in_new_folder("--output", &path)?;
        let sides = [0, 1].map(|side| Side {
            title: TITLES[side],
            findings: &both.findings[side],
            agrees: &both.difference.agrees[side],
        });
        illustrator.write(&path, &reading.read_picture(file)??.rgb()?, sides)?;
    }
    Ok(())
}
