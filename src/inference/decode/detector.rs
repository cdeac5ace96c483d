//! Detectors and instance masks: parse, cluster, then place in the frame.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Counts;
use super::angles::Angles;
use super::candidate::Candidate;
use super::cluster::{Clustering, FORCED_IOU, FORCED_TOPK};
use super::extras::{self, Planes};
use super::frame::Placer;
use super::scan::scan;
use super::survivors::Survivors;
use super::thresholds::Thresholds;
use crate::description::config::{ClassAttrs, ClusterMode, DecodeConfig, NetworkType};
use crate::description::layouts::{Extra, Fit, Table, ThresholdRule};
use crate::description::spec::ThresholdOverrides;
use crate::foreign::custom::Parser;
use crate::values::error::Result;
use crate::values::results::{Detection, Mapping, Mask, Rect};
use crate::values::tensor::{NetworkSize, Tensor};

pub enum Reader {
    Table(Box<Table>),
    Custom(Parser, Angles),
}

pub struct Detector {
    pub reader: Reader,
    pub clustering: Clustering,
    pub network: NetworkSize,
    placer: Placer,
    names: Vec<Arc<str>>,
    pub configured: Arc<Thresholds>,
    /// Saves working them out for each item.
    last_overridden: Mutex<(ThresholdOverrides, Arc<Thresholds>)>,
    post_thresholds: Vec<f32>,
    has_masks: bool,
    mask_threshold: f32,
}

impl Detector {
    pub fn new(
        config: &DecodeConfig,
        reader: Reader,
        network: NetworkSize,
        names: Vec<Arc<str>>,
        warnings: &mut Vec<String>,
    ) -> Self {
        let has_masks = config.network_type == NetworkType::InstanceSegmentation;
        let mode = config.cluster_mode.unwrap_or(ClusterMode::Nms);
        let per_class = |value: fn(&ClassAttrs) -> f32| -> Vec<f32> {
            let classes = 0..config.num_classes;
            classes
                .map(|class| value(config.classes.get(class)))
                .collect()
        };
        let mut iou = per_class(ClassAttrs::max_iou);
        if mode == ClusterMode::GroupRectangles {
            iou.fill(FORCED_IOU);
            warnings.push(format!(
                "cluster-mode=0 is NMS with topk={FORCED_TOPK} and \
                 nms-iou-threshold={FORCED_IOU} for every class, as in nvinfer. Set cluster-mode=2 \
                 to choose them"
            ));
        }
        let (rule, oriented) = match &reader {
            Reader::Table(table) => (table.threshold_rule, table.angle.is_some()),
            Reader::Custom(..) => (ThresholdRule::Own, false),
        };
        let thresholds = Thresholds::new(per_class(|attrs| attrs.pre_threshold), iou, rule);
        let thresholds = Arc::new(thresholds);
        Self {
            reader,
            clustering: Clustering {
                mode,
                classes: config.classes.clone(),
                across_classes: config.class_agnostic_nms,
                rotated: oriented,
            },
            network,
            placer: Placer::new(config, oriented),
            names,
            last_overridden: Mutex::new((ThresholdOverrides::default(), thresholds.clone())),
            configured: thresholds,
            post_thresholds: per_class(|attrs| attrs.post_threshold),
            has_masks,
            mask_threshold: config.rules.mask_threshold,
        }
    }

    pub fn thresholds(&self, overrides: ThresholdOverrides) -> Arc<Thresholds> {
        if overrides == ThresholdOverrides::default() {
            return self.configured.clone();
        }
        let mut last = self.last_overridden.lock();
        if last.0 != overrides {
            *last = (overrides, Arc::new(self.configured.overridden(overrides)));
        }
        last.1.clone()
    }

    pub fn describe(&self) -> String {
        let thresholds = &self.configured;
        let clustering = &self.clustering;
        let nms = format!(
            "{}NMS{} at IoU {}",
            if clustering.rotated { "rotated " } else { "" },
            if clustering.across_classes {
                " across classes"
            } else {
                ""
            },
            thresholds.iou[0]
        );
        let clustering = match clustering.mode {
            ClusterMode::GroupRectangles => format!("{nms}, {FORCED_TOPK} objects per class"),
            ClusterMode::Nms => nms,
            ClusterMode::Dbscan => "DBSCAN".into(),
            ClusterMode::Hybrid => format!("DBSCAN, then {nms}"),
            ClusterMode::None => "no clustering".into(),
        };
        let classes = thresholds.score.len();
        let lowest = thresholds.lowest;
        format!("{classes} classes, confidence from {lowest}, {clustering}")
    }

    pub fn decode(
        &self,
        outputs: &[Tensor],
        reduced: Option<&[u8]>,
        mapping: &Mapping,
        overrides: ThresholdOverrides,
        counts: &mut Counts,
    ) -> Result<Vec<Detection>> {
        let thresholds = &self.thresholds(overrides);
        match &self.reader {
            Reader::Table(table) => {
                self.read_table(table, outputs, reduced, mapping, thresholds, counts)
            }
            Reader::Custom(parser, angles) => {
                self.run_parser(parser, *angles, outputs, mapping, thresholds, counts)
            }
        }
    }

    fn run_parser(
        &self,
        parser: &Parser,
        angles: Angles,
        outputs: &[Tensor],
        mapping: &Mapping,
        thresholds: &Thresholds,
        counts: &mut Counts,
    ) -> Result<Vec<Detection>> {
        let (pre, post) = (&thresholds.score, &self.post_thresholds);
        let (mut objects, mut masks) = if self.has_masks {
            parser.masked_objects(outputs, pre, post)?
        } else {
            (parser.objects(outputs, pre, post)?, Vec::new())
        };
        angles.settle(&mut objects, outputs, counts)?;
        let mut found = Vec::new();
        for (source, object) in (0..).zip(objects) {
            if !thresholds.may_pass(object.confidence, counts)
                || !thresholds.passes(object.class_id, object.confidence, counts)
            {
                continue;
            }
            if !object.rect.is_finite() {
                counts.non_finite += 1;
                continue;
            }
            found.push(Candidate {
                source,
                class_id: object.class_id,
                confidence: object.confidence,
                rect: object.rect,
                angle: object.angle,
            });
        }
        let found = self.clustering.thin(found, &thresholds.iou);
        let detections = self
            .clustering
            .select(found)
            .into_iter()
            .filter_map(|candidate| {
                let mut detection = self.place(&candidate, mapping, counts)?;
                if let Some(mask) = masks
                    .get_mut(candidate.source as usize)
                    .and_then(Option::take)
                {
                    detection.mask = Some(self.box_mask(mask, &candidate, &detection, mapping));
                }
                Some(detection)
            });
        Ok(detections.collect())
    }

    fn read_table(
        &self,
        table: &Table,
        outputs: &[Tensor],
        reduced: Option<&[u8]>,
        mapping: &Mapping,
        thresholds: &Thresholds,
        counts: &mut Counts,
    ) -> Result<Vec<Detection>> {
        let survivors = reduced
            .map(|bytes| Survivors::new(table, bytes))
            .transpose()?;
        let mut found = match &survivors {
            Some(survivors) => survivors.candidates(thresholds.score.len(), counts)?,
            None => scan(table, outputs, self.network, thresholds, counts)?,
        };
        if survivors.is_none() || !self.clustering.is_plain_nms() {
            found = self.clustering.thin(found, &thresholds.iou);
        }
        let found = self.clustering.select(found);

        // Exporters suppress boxes as the network gave them, and only then cut them to its picture.
        let cut = table.boxes.fit == Fit::Free && table.angle.is_none();
        let picture = Rect::whole([self.network.width, self.network.height]);
        let mut detections = Vec::with_capacity(found.len());
        let mut columns = Vec::new();
        for mut candidate in found {
            if cut {
                candidate.rect = candidate.rect.within(picture);
            }
            let Some(mut detection) = self.place(&candidate, mapping, counts) else {
                continue;
            };
            let mut row = candidate.source as usize;
            columns.clear();
            if let Some(survivors) = &survivors {
                columns.extend_from_slice(survivors.extra(row));
                row = survivors.row(row);
            } else if let Some(field) = table.extra.field() {
                columns.extend(field.read(outputs)?.row(row));
            }
            let item = Row {
                candidate: &candidate,
                row,
                columns: &columns,
            };
            self.add_extra(table.extra, &item, outputs, mapping, &mut detection)?;
            if has_finite_extras(&detection) {
                detections.push(detection);
            } else {
                counts.non_finite += 1;
            }
        }
        Ok(detections)
    }

    fn add_extra(
        &self,
        extra: Extra,
        item: &Row,
        outputs: &[Tensor],
        mapping: &Mapping,
        detection: &mut Detection,
    ) -> Result<()> {
        let transform = mapping.transform;
        // Starting from the final box keeps the mask right however that was clipped or shifted.
        let blend = |output: usize, first: usize, weights: &[f32]| -> Result<Mask> {
            let rect = transform.rect_in_network(detection.rect);
            Ok(Mask {
                threshold: self.mask_threshold,
                ..Planes::new(&outputs[output])?.blend(first, weights, rect, self.network)
            })
        };
        detection.mask = match extra {
            Extra::None => None,
            Extra::Keypoints { values, .. } => {
                detection.keypoints = extras::keypoints(item.columns, values, &transform);
                None
            }
            Extra::Coefficients { prototypes, .. } => Some(blend(prototypes, 0, item.columns)?),
            Extra::PictureMasks { output } => Some(blend(output, item.row, &[1.0])?),
            Extra::BoxMasks { output } => {
                let planes = Planes::new(&outputs[output])?;
                let classes = outputs[output].info.dims[1];
                let class = detection.class_id as usize;
                (class < classes).then(|| {
                    let mask = planes.plane(item.row * classes + class);
                    self.box_mask(mask, item.candidate, detection, mapping)
                })
            }
        };
        Ok(())
    }

    /// A mask that covers the candidate's box follows it where `clip-boxes` cuts that.
    fn box_mask(
        &self,
        mut mask: Mask,
        candidate: &Candidate,
        detection: &Detection,
        mapping: &Mapping,
    ) -> Mask {
        if self.placer.clips && mapping.transform.is_upright() {
            let covered = mapping.transform.rect(candidate.rect);
            mask = extras::crop(mask, covered, detection.rect);
        }
        mask.threshold = self.mask_threshold;
        mask
    }

    fn place(
        &self,
        candidate: &Candidate,
        mapping: &Mapping,
        counts: &mut Counts,
    ) -> Option<Detection> {
        let (rect, angle) = self.placer.place(candidate, mapping, counts)?;
        Some(Detection {
            class_id: candidate.class_id,
            label: self.names.get(candidate.class_id as usize).cloned(),
            confidence: candidate.confidence,
            rect,
            angle,
            ..Detection::default()
        })
    }
}

/// A candidate with its place in the table and its extra columns.
struct Row<'a> {
    candidate: &'a Candidate,
    row: usize,
    columns: &'a [f32],
}

fn has_finite_extras(detection: &Detection) -> bool {
    let mask = detection
        .mask
        .iter()
        .flat_map(|mask| mask.values.iter().copied());
    let points =
        (detection.keypoints.iter()).flat_map(|point| [point.x, point.y, point.confidence]);
    mask.chain(points).all(f32::is_finite)
}
