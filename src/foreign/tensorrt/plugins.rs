//! Which plugins an engine has, and whether they bear graph captures and several lanes.
//!
//! TensorRT tells a layer's type only for engines that were built with detailed profiling. But a
//! plan holds each plugin's name as text, and loads only if that name is registered. So the
//! registered names are looked for in the plan.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;

use crate::values::error::{Result, error};

/// NVIDIA's plugins whose `enqueue`, in the source of TensorRT 8.5 and 10.16, only queues work on
/// its stream, with no memory but its tensors and workspace.
const SAFE: [&str; 8] = [
    "BatchedNMS_TRT",
    "BatchedNMSDynamic_TRT",
    "EfficientNMS_TRT",
    "EfficientNMS_ONNX_TRT",
    "MultiscaleDeformableAttnPlugin_TRT",
    "NMS_TRT",
    "ResizeNearest_TRT",
    "ROIAlign_TRT",
];

/// An entry of TensorRT's plugin registry.
pub struct Creator {
    pub name: String,
    /// Whether it lies in NVIDIA's plugin library. Anybody may use one of its names.
    pub is_standard: bool,
}

/// The plugins in `plan` that are not known to be safe.
pub fn unknown_in(plan: &[u8], creators: &[Creator]) -> Result<BTreeSet<String>> {
    let is_safe = |creator: &Creator| creator.is_standard && SAFE.contains(&&*creator.name);
    let suspects: Vec<&str> = creators
        .iter()
        .filter(|creator| !is_safe(creator) && !creator.name.is_empty())
        .map(|creator| &*creator.name)
        .collect();
    if suspects.is_empty() {
        return Ok(BTreeSet::new());
    }
    let searcher = AhoCorasick::new(&suspects)
        .map_err(|cause| error!(Runtime, "looking for plugins: {cause}"))?;
    let found = searcher
        .find_overlapping_iter(plan)
        .filter(|found| stands_alone(plan, found.range()));
    Ok(found
        .map(|found| suspects[found.pattern()].to_owned())
        .collect())
}

/// Whether this part of a plan is a whole string, and not a part of one: there is a plugin called
/// `Split`, and there are layers called `/model.2/Split`.
fn stands_alone(plan: &[u8], range: std::ops::Range<usize>) -> bool {
    let before = &plan[..range.start];
    let length = range.len();
    let follows_its_length = before.ends_with(&(length as u32).to_le_bytes())
        || before.ends_with(&(length as u64).to_le_bytes())
        || before
            .last()
            .is_some_and(|&byte| usize::from(byte) == length);
    let is_text = |byte: Option<&u8>| byte.is_some_and(|byte| (b' '..=b'~').contains(byte));
    follows_its_length || !(is_text(before.last()) || is_text(plan.get(range.end)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unknown(plan: &[u8], creators: &[(&str, bool)]) -> Vec<String> {
        let creator = |&(name, is_standard): &(&str, bool)| Creator {
            name: name.into(),
            is_standard,
        };
        let creators: Vec<_> = creators.iter().map(creator).collect();
        unknown_in(plan, &creators).unwrap().into_iter().collect()
    }

    #[test]
    fn a_name_counts_only_as_a_whole_string() {
        let split = [("Split", true)];
        assert_eq!(unknown(b"\0Split\0", &split), ["Split"]);
        assert_eq!(unknown(b"\x05\0\0\0Split1", &split), ["Split"]);
        assert_eq!(unknown(b"\0/model.2/Split\0Split_7\0", &split), [""; 0]);
    }

    #[test]
    fn only_nvidias_own_copy_of_a_safe_plugin_is_trusted() {
        let plan = b"\0EfficientNMS_TRT\0MultilevelProposeROI_TRT\0";
        let standard = [
            ("EfficientNMS_TRT", true),
            ("MultilevelProposeROI_TRT", true),
            ("YoloLayer_TRT", false),
        ];
        assert_eq!(unknown(plan, &standard), ["MultilevelProposeROI_TRT"]);
        assert_eq!(
            unknown(plan, &[("EfficientNMS_TRT", false)]),
            ["EfficientNMS_TRT"]
        );
    }
}
