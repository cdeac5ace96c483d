//! The keys of `[class-attrs-all]` and `[class-attrs-N]`.

use super::Trait::{Before, Model, Only};
use super::Use::{Dbscan, Nms};
use super::{Table, compound, section};
use crate::description::config::ClassAttrs;

pub const CLASS: Table<ClassAttrs> = &[section! {
    "`[class-attrs-all]` and `[class-attrs-N]`", |c, v|
    "pre-cluster-threshold" [Model] "number", "0.2",
        "Boxes with a lower confidence are dropped before clustering."
        => c.pre_threshold = v.not_negative()?;
    "threshold" [Before("pre-cluster-threshold")] "number", "",
        "Older name of `pre-cluster-threshold`; ini only. The later of the two wins."
        => c.pre_threshold = v.not_negative()?;
    "post-cluster-threshold" [Model] "number", "0",
        "The same after clustering. Cluster mode 4 ignores it."
        => c.post_threshold = v.not_negative()?;
    "nms-iou-threshold" [Model, Only(Nms)] "0 to 1", "",
        "NMS drops a box whose IoU with a better one is higher. When absent it is 0.5, or \
         nvinfer's 0.3 beside a `cluster-mode`."
        => c.nms_iou = Some(compound::up_to(v, 1.0)?);
    "topk" [Model] "integer", "",
        "The most boxes kept per class. Unlimited when absent; 0 keeps none."
        => c.topk = Some(v.count()?);
    "eps" [Only(Dbscan)] "number", "0", "DBSCAN: boxes are neighbours when 1 - IoU is below it."
        => c.eps = v.not_negative()?;
    "minBoxes" [Only(Dbscan)] "integer", "0",
        "DBSCAN: the fewest boxes in a cluster. 0 turns DBSCAN off."
        => c.min_boxes = v.count()?;
    "dbscan-min-score" [Only(Dbscan)] "number", "0",
        "DBSCAN: the lowest sum of a cluster's confidences."
        => c.dbscan_min_score = v.not_negative()?;
    "group-threshold" [] "integer", "0",
        "No effect: it belongs to OpenCV's clustering, which nvinfer is built without too."
        => c.group_threshold = v.count()?;
    "roi-top-offset" [] "pixels", "0", "Boxes that reach into this band at the top are dropped."
        => c.roi_top_offset = v.count()?;
    "roi-bottom-offset" [] "pixels", "0", "The same at the bottom."
        => c.roi_bottom_offset = v.count()?;
    "detected-min-w" [] "pixels", "0", "Narrower boxes are dropped." => c.min_size[0] = v.count()?;
    "detected-min-h" [] "pixels", "0", "Shorter boxes are dropped." => c.min_size[1] = v.count()?;
    "detected-max-w" [] "pixels", "0", "Wider boxes are dropped. 0 is unlimited."
        => c.max_size[0] = v.count()?;
    "detected-max-h" [] "pixels", "0", "Taller boxes are dropped. 0 is unlimited."
        => c.max_size[1] = v.count()?;
    "border-color" [] "R;G;B;A", "1;0;0;1", "The colour of the box, each part from 0 to 1."
        => c.border_colour = compound::colour(v)?;
    "bg-color" [] "R;G;B;A", "", "The colour that fills the box."
        => c.bg_colour = Some(compound::colour(v)?);
}];
