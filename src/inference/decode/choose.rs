//! Picks what reads the outputs: a layout, a custom parser, its stand-in, or nvinfer's default.

use std::path::Path;
use std::sync::Arc;

use super::Task;
use super::angles::Angles;
use super::classifier::Classifier;
use super::detector::{self, Detector};
use super::embedding::Embedder;
use super::names::Names;
use super::planes::MapReader;
use super::pose::PoseReader;
use super::segmenter::{self, Segmenter};
use super::text::TextReader;
use super::text_lines::TextLines;
use crate::description::config::{DecodeConfig, Layout, NetworkType};
use crate::description::layouts::{self, Fit, Model, Reading, Table, list};
use crate::foreign::custom::{CustomLibrary, Parser};
use crate::values::error::{Result, bail, error};

const MAX_CLASSES: u32 = 1 << 20;
const MAX_CANDIDATES: usize = 1 << 24;

pub struct Choice<'a> {
    /// Already resolved.
    pub config: &'a DecodeConfig,
    pub model: Model<'a>,
    pub library: Option<&'a CustomLibrary>,
    pub library_absent: Option<&'a Path>,
    pub parser_gets_device_pointers: bool,
}

impl Choice<'_> {
    /// The task, and the name of what reads for it.
    pub fn make(&self, warnings: &mut Vec<String>) -> Result<(Task, String)> {
        let config = self.config;
        let is_raw = matches!(config.layout, None | Some(Layout::Raw));
        if config.network_type == NetworkType::Other && is_raw {
            return Ok((Task::Unparsed, "tensors only".into()));
        }
        self.model.check()?;
        if config.network_type != NetworkType::Classifier
            && !(1..=MAX_CLASSES).contains(&config.num_classes)
        {
            bail!(
                Config,
                "num-detected-classes must be 1 to {MAX_CLASSES} for this network-type, and is {}",
                config.num_classes
            );
        }
        let (reading, name) = match (config.layout, config.parser_name()) {
            (Some(layout), _) => (layout.require(&self.model)?, format!("decoder {layout}")),
            (None, Some(function)) => match (self.library, self.library_absent) {
                (Some(library), _) => {
                    let task = self.custom(library, function, warnings)?;
                    return Ok((task, format!("custom parser {function}")));
                }
                (None, Some(path)) => {
                    let reading = self.stand_in(function, path, warnings)?;
                    (reading, format!("built-in {function}"))
                }
                (None, None) => self.default().map_err(|cause| {
                    cause.during(format_args!(
                        "{function} is ignored without custom-lib-path"
                    ))
                })?,
            },
            (None, None) => self.default()?,
        };
        Ok((self.built_in(reading, warnings)?, name))
    }

    fn custom(
        &self,
        library: &CustomLibrary,
        function: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Task> {
        let Model {
            outputs, network, ..
        } = self.model;
        let on_device = self.parser_gets_device_pointers;
        // SAFETY: the key that named the function goes with `network_type`, which picks the method.
        // The runner gives each tensor's own device address.
        let parser = unsafe { Parser::new(library, function, outputs, network, on_device) }?;
        match self.config.network_type {
            NetworkType::Classifier => self.classifier(Some(parser), warnings),
            NetworkType::Segmentation => self.segmenter(segmenter::Reader::Custom(parser)),
            _ => {
                let angles = Angles::new(self.config, &self.model);
                self.detector(detector::Reader::Custom(parser, angles), warnings)
            }
        }
    }

    fn stand_in(&self, function: &str, path: &Path, warnings: &mut Vec<String>) -> Result<Reading> {
        let path = path.display();
        let outputs = list(self.model.outputs);
        let Some(stand_in) = layouts::stand_in(function) else {
            bail!(
                Library,
                "custom-lib-path {path} does not exist, and {function} has no built-in equivalent. \
                 Build the library, or set decoder=auto to read the outputs without it"
            );
        };
        let reading = stand_in(&self.model);
        let kind = self.config.network_type;
        let Some(reading) = reading.filter(|reading| NetworkType::of(reading) == kind) else {
            bail!(
                Model,
                "custom-lib-path {path} does not exist, and the built-in {function} does not fit \
                 this network-type and these outputs: {outputs}. Set the `decoder` key, such as \
                 decoder=auto"
            );
        };
        warnings.push(format!(
            "custom-lib-path {path} does not exist: using the built-in equivalent of {function}"
        ));
        Ok(reading)
    }

    fn default(&self) -> Result<(Reading, String)> {
        let outputs = list(self.model.outputs);
        let layout = match self.config.network_type {
            NetworkType::Detector => Layout::Detectnet,
            NetworkType::Classifier => Layout::Classifier,
            NetworkType::Segmentation => Layout::Segmentation,
            _ => bail!(
                Config,
                "network-type=3 needs parse-bbox-instance-mask-func-name with custom-lib-path, or \
                 the `decoder` key, such as decoder=auto"
            ),
        };
        let reading = layout.read(&self.model).ok_or_else(|| {
            error!(
                Model,
                "the default parser reads {}, but the model has {outputs}. Set the `decoder` key, \
                 such as decoder=auto, or name a custom parser, or set network-type=100 for \
                 tensors only",
                layout.expects()
            )
        })?;
        Ok((reading, format!("default parser ({layout})")))
    }

    fn built_in(&self, reading: Reading, warnings: &mut Vec<String>) -> Result<Task> {
        match reading {
            Reading::Raw => Ok(Task::Unparsed),
            Reading::Attributes => self.classifier(None, warnings),
            Reading::Text(sequence) => {
                Ok(Task::Read(TextReader::new(self.config, sequence)?.into()))
            }
            Reading::TextLines(grid) => {
                let lines = TextLines::new(self.config, grid);
                self.detector(detector::Reader::TextLines(lines), warnings)
            }
            Reading::Values(kind, grid) => {
                let reader = MapReader::new(self.config, kind, grid, self.model.network);
                Ok(Task::Map(reader.into()))
            }
            Reading::Embedding(output) => Ok(Task::Embed(Embedder {
                output,
                normalises: self.config.normalises_embedding,
            })),
            Reading::Indices(grid) => self.segmenter(segmenter::Reader::Indices(grid)),
            Reading::Scores(grid) if grid.field.columns != self.config.num_classes as usize => {
                bail!(
                    Config,
                    "num-detected-classes is {}, but output {} has scores for {} classes. Check \
                     segmentation-output-order too; for an output of classes, set \
                     decoder=class-indices, and for depth decoder=depth",
                    self.config.num_classes,
                    self.model.outputs[0],
                    grid.field.columns
                )
            }
            Reading::Scores(grid) => self.segmenter(segmenter::Reader::Scores(grid)),
            Reading::Objects(tables) => self.tables(tables, warnings),
            Reading::Pose(pose) => {
                let name = Names::read(self.config)?.list().into_iter().next();
                let reader = PoseReader::new(self.config, pose, self.model.network, name);
                Ok(Task::Pose(Arc::new(reader)))
            }
        }
    }

    fn tables(&self, mut tables: Vec<Table>, warnings: &mut Vec<String>) -> Result<Task> {
        let candidates: usize = tables.iter().map(Table::candidates).sum();
        if candidates > MAX_CANDIDATES {
            bail!(
                Model,
                "the outputs hold {candidates} candidates, and the limit is {MAX_CANDIDATES}"
            );
        }
        for table in &mut tables {
            // Limiting the sides moves a box that starts before the picture.
            if self.config.clip_boxes && table.boxes.fit == Fit::Sides {
                table.boxes.fit = Fit::Corners {
                    inset: 0.0,
                    least: 0.0,
                };
            }
        }
        self.detector(detector::Reader::Tables(tables), warnings)
    }

    fn detector(&self, reader: detector::Reader, warnings: &mut Vec<String>) -> Result<Task> {
        let names = Names::read(self.config)?.list();
        let detector = Detector::new(self.config, reader, self.model.network, names, warnings);
        Ok(Task::Detect(Arc::new(detector)))
    }

    fn classifier(&self, parser: Option<Parser>, warnings: &mut Vec<String>) -> Result<Task> {
        let names = Names::read(self.config)?;
        let classifier = Classifier::new(self.config, parser, self.model.outputs, names, warnings);
        Ok(Task::Classify(Arc::new(classifier)))
    }

    fn segmenter(&self, reader: segmenter::Reader) -> Result<Task> {
        // The names have no use here, but an unreadable label file is an error, as in nvinfer.
        Names::read(self.config)?;
        Ok(Task::Segment(Arc::new(Segmenter::new(self.config, reader))))
    }
}
