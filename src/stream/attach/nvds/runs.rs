//! Finds the runs of the engine among a buffer's findings.

use crate::stream::attach::{Finding, Target};
use crate::values::tensor::Tensor;

/// For each run on regions, its first finding with that one's tensors. Those of the other rows
/// follow them in memory, which they keep alive.
pub fn first_rows(findings: &[Finding]) -> impl Iterator<Item = (&Finding, &[Tensor])> {
    let runs = findings.chunk_by(|a, b| rows(a).zip(rows(b)).is_some_and(are_adjacent));
    runs.filter_map(|run| Some((&run[0], rows(&run[0])?)))
}

fn rows(finding: &Finding) -> Option<&[Tensor]> {
    match finding.target {
        Target::Region(..) => finding.tensors.as_deref(),
        Target::Frame(_) | Target::Part(..) | Target::Object(..) => None,
    }
}

fn are_adjacent((row, next): (&[Tensor], &[Tensor])) -> bool {
    row.iter().zip(next).all(|(row, next)| row.precedes(next))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::stream::attach::{FrameHandle, RegionHandle};
    use crate::values::results::Decoded;
    use crate::values::tensor::{DataType, Shared, TensorInfo};

    /// A finding for each of `values`, on the host or else only on the device.
    fn run(values: &[u8], device: u64) -> Vec<Finding> {
        let info = Arc::new(TensorInfo {
            name: "output".into(),
            data_type: DataType::U8,
            dims: vec![1],
            binding: 1,
            most_rows: None,
        });
        let memory = Shared::from(values.to_vec());
        let finding = |row: usize| {
            let mut tensor = Tensor {
                info: info.clone(),
                host: memory.slice(row..row + 1),
                device: 0,
            };
            if device != 0 {
                tensor.host = memory.slice(0..0);
                tensor.device = device + row as u64;
            }
            Finding {
                target: Target::Region(FrameHandle(1), RegionHandle(row)),
                frame: 0,
                frame_size: [8, 8],
                decoded: Decoded::Unparsed,
                tensors: Some(vec![tensor]),
                marks_frame: false,
                maintain_aspect_ratio: false,
            }
        };
        (0..values.len()).map(finding).collect()
    }

    #[test]
    fn each_run_is_found_once_by_its_first_row() {
        let findings = [run(&[1, 2, 3], 0), run(&[4, 5], 0), run(&[6], 0)].concat();
        assert!(
            first_rows(&findings)
                .map(|(_, row)| row[0].host[0])
                .eq([1, 4, 6])
        );
        // The second run's memory happens to follow the first's.
        let findings = [run(&[0; 3], 100), run(&[0; 2], 103)].concat();
        assert!(
            first_rows(&findings)
                .map(|(_, row)| row[0].device)
                .eq([100, 103])
        );
    }

    #[test]
    fn frames_have_no_tensor_meta_on_the_batch() {
        let mut findings = run(&[1], 0);
        findings[0].target = Target::Frame(FrameHandle(1));
        assert_eq!(first_rows(&findings).count(), 0);
    }
}
