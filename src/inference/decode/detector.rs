//! Detectors and instance masks: parse, cluster, then place in the frame.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Counts;
use super::angles::Angles;
use super::candidate::Candidate;
use super::checks::Checks;
use super::cluster::{Clustering, FORCED_IOU, FORCED_TOPK};
use super::frame::Placer;
use super::masks::{self, Planes};
use super::origins::{Origins, Row};
use super::scores::sigmoid;
use super::text_lines::TextLines;
use super::thresholds::Thresholds;
use crate::description::config::{ClassAttrs, ClusterMode, DecodeConfig, NetworkType};
use crate::description::layouts::{Extra, Fit, Table, ThresholdRule};
use crate::description::spec::ThresholdOverrides;
use crate::foreign::custom::Parser;
use crate::values::error::Result;
use crate::values::results::{Detection, Keypoint, Mapping, Mask, Rect};
use crate::values::tensor::{NetworkSize, Tensor};

pub enum Reader {
    Tables(Vec<Table>),
    Custom(Parser, Angles),
    TextLines(TextLines),
}

pub struct Detector {
    pub reader: Reader,
    pub clustering: Clustering,
    pub network: NetworkSize,
    placer: Placer,
    checks: Option<Checks>,
    pub names: Vec<Arc<str>>,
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
            Reader::Tables(tables) => (tables[0].threshold_rule, tables[0].angle.is_some()),
            Reader::Custom(..) => (ThresholdRule::Own, false),
            Reader::TextLines(_) => (ThresholdRule::Own, true),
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
            checks: Checks::new(config, network),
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
            Reader::Tables(tables) => {
                self.read_tables(tables, outputs, reduced, mapping, thresholds, counts)
            }
            Reader::Custom(parser, angles) => {
                self.run_parser(parser, *angles, outputs, mapping, thresholds, counts)
            }
            Reader::TextLines(lines) => {
                let mut found = lines.candidates(outputs, reduced, self.network, counts)?;
                found.retain(|it| thresholds.passes(it.class_id, it.confidence, counts));
                let found = self
                    .clustering
                    .select(self.clustering.thin(found, &thresholds.iou));
                Ok(found
                    .iter()
                    .filter_map(|it| self.place(it, mapping, counts))
                    .collect())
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

    /// Whether the device stage does the NMS too. It knows one table, and no anchors.
    pub fn suppresses_on_device(&self) -> bool {
        let Reader::Tables(tables) = &self.reader else {
            return false;
        };
        tables.len() == 1 && tables[0].anchors.is_none() && self.clustering.is_plain_nms()
    }

    fn read_tables(
        &self,
        tables: &[Table],
        outputs: &[Tensor],
        reduced: Option<&[u8]>,
        mapping: &Mapping,
        thresholds: &Thresholds,
        counts: &mut Counts,
    ) -> Result<Vec<Detection>> {
        let origins = Origins::new(tables, outputs, reduced)?;
        let fractional_before = counts.fractional_class;
        let mut found = origins.candidates(self.network, thresholds, counts)?;
        if let Some(checks) = &self.checks {
            checks.candidates(
                &tables[0],
                &found,
                counts.fractional_class > fractional_before,
            )?;
        }
        if reduced.is_none() || !self.suppresses_on_device() {
            found = self.clustering.thin(found, &thresholds.iou);
        }
        let found = self.clustering.select(found);

        // Exporters suppress boxes as the network gave them, and only then cut them to its picture.
        let cut = tables[0].boxes.fit == Fit::Free && tables[0].angle.is_none();
        let picture = Rect::whole([self.network.width, self.network.height]);
        let mut detections = Vec::with_capacity(found.len());
        for mut candidate in found {
            if cut {
                candidate.rect = candidate.rect.within(picture);
            }
            let Some(mut detection) = self.place(&candidate, mapping, counts) else {
                continue;
            };
            let row = origins.row(&candidate)?;
            detection.keypoints = self.keypoints(&row, &candidate, mapping)?;
            detection.mask = self.mask(&row, &candidate, &detection, outputs, mapping)?;
            if has_finite_extras(&detection) {
                detections.push(detection);
            } else {
                counts.non_finite += 1;
            }
        }
        Ok(detections)
    }

    fn keypoints(
        &self,
        row: &Row,
        candidate: &Candidate,
        mapping: &Mapping,
    ) -> Result<Vec<Keypoint>> {
        let Extra::Keypoints { values, .. } = row.table.extra else {
            return Ok(Vec::new());
        };
        let given = row.extras.chunks_exact(values);
        let in_network = |point: &[f32]| {
            row.table
                .point(row.index, [point[0], point[1]], self.network)
        };
        let points: Vec<_> = given.clone().map(in_network).collect();
        if let Some(checks) = &self.checks {
            checks.keypoints(&points, candidate.rect)?;
        }
        let keypoints = points.into_iter().zip(given).map(|(point, given)| {
            let [x, y] = mapping.transform.point(point);
            let confidence = given.get(2).copied().unwrap_or(1.0);
            Keypoint { x, y, confidence }
        });
        Ok(keypoints.collect())
    }

    fn mask(
        &self,
        row: &Row,
        candidate: &Candidate,
        detection: &Detection,
        outputs: &[Tensor],
        mapping: &Mapping,
    ) -> Result<Option<Mask>> {
        let Some(output) = row.table.extra.mask_output() else {
            return Ok(None);
        };
        let planes = Planes::new(&outputs[output])?;
        // Starting from the final box keeps the mask right however that was clipped or shifted.
        let rect = mapping.transform.rect_in_network(detection.rect);
        let (mut mask, are_logits) = match row.table.extra {
            Extra::BoxMasks { .. } => {
                let plane = match outputs[output].info.dims[..] {
                    [_, classes, _, _] if detection.class_id as usize >= classes => {
                        return Ok(None);
                    }
                    [_, classes, _, _] => row.index * classes + detection.class_id as usize,
                    _ => row.index,
                };
                (
                    self.box_mask(planes.plane(plane), candidate, detection, mapping),
                    false,
                )
            }
            Extra::PictureMasks { are_logits, .. } => (
                planes.blend(row.index, &[1.0], rect, self.network),
                are_logits,
            ),
            _ => (planes.blend(0, &row.extras, rect, self.network), true),
        };
        if are_logits {
            mask.values
                .iter_mut()
                .for_each(|value| *value = sigmoid(*value));
        }
        mask.threshold = self.mask_threshold;
        Ok(Some(mask))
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
            mask = masks::crop(mask, covered, detection.rect);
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

fn has_finite_extras(detection: &Detection) -> bool {
    let mask = detection
        .mask
        .iter()
        .flat_map(|mask| mask.values.iter().copied());
    let points =
        (detection.keypoints.iter()).flat_map(|point| [point.x, point.y, point.confidence]);
    mask.chain(points).all(f32::is_finite)
}
