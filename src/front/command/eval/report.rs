//! The figures as tables, and as JSON.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::data_set::DataSet;
use crate::front::command::terminal::print;

/// Rises when a field changes its meaning or goes away.
const VERSION: u32 = 1;
const COLUMN: usize = 10;

pub type Named = Vec<(&'static str, f64)>;

/// Those of one run.
pub struct Figures {
    pub pictures: usize,
    pub threshold: f32,
    pub overall: Named,
    /// `None` for a class that no picture has.
    pub classes: Vec<Option<ClassFigures>>,
}

pub struct ClassFigures {
    /// Its objects, or with folders its pictures.
    pub count: usize,
    pub figures: Named,
}

/// One figure of each run, and with two runs the change.
fn cells(values: impl Iterator<Item = f64>) -> Vec<String> {
    let values = Vec::from_iter(values);
    let mut cells = Vec::from_iter(values.iter().map(|value| format!("{value:.4}")));
    if let [first, second] = values[..] {
        cells.push(format!("{:+.4}", second - first));
    }
    cells
}

fn headings(name: &str, runs: usize) -> Vec<String> {
    match runs {
        1 => vec![name.into()],
        _ => ["A", "B"]
            .map(|run| format!("{name} {run}").trim().into())
            .into_iter()
            .chain(["change".into()])
            .collect(),
    }
}

fn print_table(rows: &[(String, Vec<String>)]) {
    let width = rows.iter().map(|(title, _)| title.chars().count()).max();
    let width = width.unwrap_or_default();
    for (title, cells) in rows {
        let cells = String::from_iter(cells.iter().map(|cell| format!("{cell:>COLUMN$}")));
        print(format_args!("{:width$}{cells}", title.replace('\n', " ")));
    }
}

pub fn print_tables(set: &DataSet, runs: &[Figures]) {
    let first = &runs[0];
    let mut rows = Vec::new();
    for (index, class) in set.classes.iter().enumerate() {
        let of_runs = Vec::from_iter(runs.iter().filter_map(|run| run.classes[index].as_ref()));
        let Some(own) = of_runs.first() else { continue };
        if rows.is_empty() {
            let mut row = vec![
                if set.has_boxes() {
                    "objects"
                } else {
                    "pictures"
                }
                .into(),
            ];
            row.extend(
                own.figures
                    .iter()
                    .flat_map(|(name, _)| headings(name, runs.len())),
            );
            rows.push(("class".into(), row));
        }
        let mut row = vec![own.count.to_string()];
        for column in 0..own.figures.len() {
            row.extend(cells(of_runs.iter().map(|run| run.figures[column].1)));
        }
        rows.push((class.title(), row));
    }
    print_table(&rows);

    print(format_args!(
        "\n{} pictures, with a threshold of {}",
        first.pictures, first.threshold
    ));
    let mut rows = Vec::from_iter((runs.len() > 1).then(|| (String::new(), headings("", 2))));
    for (index, (name, _)) in first.overall.iter().enumerate() {
        rows.push((
            (*name).into(),
            cells(runs.iter().map(|run| run.overall[index].1)),
        ));
    }
    print_table(&rows);
}

pub fn json(set: &DataSet, runs: &[Figures]) -> Result<Vec<u8>> {
    let fields = |figures: &Named| -> Map<_, Value> {
        figures
            .iter()
            .map(|&(name, value)| (name.into(), value.into()))
            .collect()
    };
    let run = |run: &Figures| {
        let classes = set
            .classes
            .iter()
            .zip(&run.classes)
            .filter_map(|(class, figures)| {
                let figures = figures.as_ref()?;
                let mut entry = fields(&figures.figures);
                entry.insert("name".into(), class.title().into());
                entry.insert("count".into(), figures.count.into());
                Some(entry)
            });
        let mut entry = fields(&run.overall);
        entry.insert("classes".into(), classes.collect());
        entry
    };
    let whole = json!({
        "version": VERSION,
        "pictures": runs[0].pictures,
        "runs": Vec::from_iter(runs.iter().map(run)),
    });
    Ok((serde_json::to_string_pretty(&whole)? + "\n").into())
}
