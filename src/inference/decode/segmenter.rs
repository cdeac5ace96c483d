//! Semantic segmentation: a class for each pixel.

use super::Counts;
use super::class_map::class_map;
use super::planes::probabilities;
use super::scores::for_each_peak;
use crate::description::config::DecodeConfig;
use crate::description::layouts::{Activation, Grid, Scoring, Values, floats};
use crate::description::spec::ThresholdOverrides;
use crate::foreign::custom::Parser;
use crate::values::error::Result;
use crate::values::results::Segmentation;
use crate::values::tensor::{Shared, Tensor};

pub enum Reader {
    Scores(Grid),
    Indices(Grid),
    Custom(Parser),
}

pub struct Segmenter {
    pub reader: Reader,
    threshold: f32,
    probabilities: bool,
    classes: u32,
    /// Without a threshold the best class wins even if its score is negative, as logits can be.
    takes_logits: bool,
    /// Present for a `decoder`'s mask of one class.
    mask_scoring: Option<Scoring>,
}

impl Segmenter {
    pub fn new(config: &DecodeConfig, reader: Reader) -> Self {
        let mask_scoring = config.rules.scorings.first().copied();
        Self {
            reader,
            mask_scoring,
            threshold: match mask_scoring {
                Some(_) => config.rules.mask_threshold,
                None => config.segmentation_threshold,
            },
            probabilities: config.segmentation_probabilities,
            classes: config.num_classes,
            takes_logits: config.rules.allows_negative_scores && config.num_classes > 1,
        }
    }

    /// Whether the scores are attached, or must be checked since they are only taken for
    /// probabilities.
    pub fn reads_scores(&self) -> bool {
        self.probabilities || self.mask_scoring.is_some_and(|it| it.is_assumed)
    }

    /// What a pixel's best score must exceed.
    pub fn floor(&self, overrides: ThresholdOverrides) -> f32 {
        let is_sigmoid = self
            .mask_scoring
            .is_some_and(|it| it.activation == Activation::Sigmoid);
        match overrides.score.unwrap_or(self.threshold) {
            threshold if is_sigmoid => (threshold / (1.0 - threshold).max(0.0)).ln(),
            0.0 if self.takes_logits => f32::NEG_INFINITY,
            threshold => threshold,
        }
    }

    pub fn describe(&self) -> String {
        let classes = self.classes;
        match &self.reader {
            Reader::Scores(Grid { width, height, .. }) => {
                let floor = self.floor(ThresholdOverrides::default());
                format!("{classes} classes on {width}x{height} pixels, scores above {floor}")
            }
            Reader::Indices(Grid { width, height, .. }) => {
                format!("{classes} classes on {width}x{height} pixels")
            }
            Reader::Custom(_) => format!("{classes} classes"),
        }
    }

    pub fn decode(
        &self,
        outputs: &[Tensor],
        reduced: Option<&Shared<u8>>,
        overrides: ThresholdOverrides,
        counts: &mut Counts,
    ) -> Result<Segmentation> {
        let (grid, class_map, probabilities) = match &self.reader {
            Reader::Custom(parser) => {
                let threshold = overrides.score.unwrap_or(self.threshold);
                return parser.class_map(outputs, threshold, self.classes, self.probabilities);
            }
            Reader::Indices(grid) => (grid, self.indices(grid, outputs, counts)?, None),
            Reader::Scores(grid) => {
                let class_map = match reduced {
                    Some(reduced) => class_map(grid, reduced, counts)?,
                    None => self.best_classes(grid, outputs, self.floor(overrides), counts)?,
                };
                let scores = self.reads_scores().then(|| self.scores(&outputs[0]));
                (
                    grid,
                    class_map,
                    scores.transpose()?.filter(|_| self.probabilities),
                )
            }
        };
        Ok(Segmentation {
            classes: self.classes,
            width: grid.width as u32,
            height: grid.height as u32,
            class_map,
            probabilities,
        })
    }

    fn scores(&self, tensor: &Tensor) -> Result<Shared<f32>> {
        match (self.mask_scoring, Values::new(tensor)?) {
            // The class map has counted those that are not finite.
            (Some(scoring), _) => {
                Ok(probabilities(tensor, scoring, &mut Counts::default())?.into())
            }
            (None, Values::F32(_)) => Ok(tensor.host.slice(0..tensor.info.bytes()).cast()),
            (None, _) => Ok(floats(tensor)?.into()),
        }
    }

    fn best_classes(
        &self,
        grid: &Grid,
        outputs: &[Tensor],
        floor: f32,
        counts: &mut Counts,
    ) -> Result<Shared<i32>> {
        let (mut map, mut non_finite) = (vec![0; grid.pixels()], 0);
        for_each_peak(
            &grid.field.read(outputs)?,
            map.len(),
            floor,
            |pixel, peak| {
                map[pixel] = peak.column;
                non_finite += u64::from(!peak.finite);
            },
        );
        counts.non_finite += non_finite;
        Ok(map.into())
    }

    /// Consumers index colour tables with the map, so a class that does not exist becomes -1.
    fn indices(&self, grid: &Grid, outputs: &[Tensor], counts: &mut Counts) -> Result<Shared<i32>> {
        let values = Values::new(&outputs[0])?;
        let map = (0..grid.pixels()).map(|pixel| match values.get(pixel) {
            class if class >= -1.0 && class < self.classes as f32 => class as i32,
            class => {
                counts.non_finite += u64::from(!class.is_finite());
                counts.unknown_class += u64::from(class.is_finite());
                -1
            }
        });
        Ok(map.collect::<Vec<_>>().into())
    }
}
