//! What the terminal shows of a JSON line.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

/// The name of a result, and a figure to go with it.
type Entry = (String, String);

#[derive(Deserialize)]
pub struct Line {
    pub frame: i64,
    objects: Vec<Class>,
    #[serde(flatten)]
    outputs: Outputs,
    /// Those of `regions`.
    #[serde(default)]
    inputs: Vec<Outputs>,
}

#[derive(Deserialize)]
struct Outputs {
    #[serde(default)]
    attributes: Vec<Class>,
    class_map: Option<Grid>,
    depth: Option<Map>,
    matte: Option<Map>,
    embedding: Option<Vec<IgnoredAny>>,
    #[serde(default)]
    tensors: Vec<Shape>,
}

#[derive(Deserialize)]
struct Class {
    class_id: i64,
    label: Option<String>,
    /// What later models said of an object.
    #[serde(default)]
    attributes: Vec<Class>,
    /// A custom parser's NaN is written as null.
    confidence: Option<f32>,
}

#[derive(Deserialize)]
struct Grid {
    runs: Vec<(i32, usize)>,
}

#[derive(Deserialize)]
struct Map {
    values: Vec<Option<f32>>,
}

#[derive(Deserialize)]
struct Shape {
    name: String,
    dims: Vec<usize>,
}

impl Line {
    pub fn results(mut self) -> Vec<Entry> {
        self.objects.sort_by(|a, b| b.score().total_cmp(&a.score()));
        let objects = self.objects.iter().map(Class::entry);
        let others = [&self.outputs].into_iter().chain(&self.inputs);
        objects.chain(others.flat_map(Outputs::entries)).collect()
    }
}

impl Outputs {
    fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<_> = self.attributes.iter().map(Class::entry).collect();
        entries.extend(self.class_map.iter().flat_map(Grid::entries));
        entries.extend(self.depth.iter().map(|map| map.entry("depth")));
        entries.extend(self.matte.iter().map(|map| map.entry("matte")));
        if let Some(values) = &self.embedding {
            entries.push(("embedding".into(), format!("[{}]", values.len())));
        }
        for tensor in &self.tensors {
            entries.push((
                format!("tensor {}", tensor.name),
                format!("{:?}", tensor.dims),
            ));
        }
        entries
    }
}

impl Class {
    fn score(&self) -> f32 {
        self.confidence.unwrap_or(f32::NAN)
    }

    fn entry(&self) -> Entry {
        let label = self.label.clone().filter(|label| !label.is_empty());
        let name = label.unwrap_or_else(|| format!("class {}", self.class_id));
        let mut figure = format!("{:.2}", self.score());
        for (name, score) in self.attributes.iter().map(Self::entry) {
            figure += &format!(" ({name} {score})");
        }
        (name, figure)
    }
}

impl Grid {
    /// Each class's share of the cells.
    fn entries(&self) -> Vec<Entry> {
        let mut areas = BTreeMap::<i32, usize>::new();
        for (class, cells) in &self.runs {
            *areas.entry(*class).or_default() += cells;
        }
        let whole = areas.values().sum::<usize>() as f64;
        let entry = |(class, &cells): (&i32, &usize)| {
            let percent = 100.0 * cells as f64 / whole;
            (format!("class {class}"), format!("{percent:.0}%"))
        };
        areas.range(0..).map(entry).collect()
    }
}

impl Map {
    fn entry(&self, name: &str) -> Entry {
        let values = self.values.iter().flatten().copied();
        let least = values.clone().fold(f32::NAN, f32::min);
        let most = values.fold(f32::NAN, f32::max);
        (name.into(), format!("from {least:.2} to {most:.2}"))
    }
}
