//! The engine that rsinfer saves beside a model, after that model has changed.

use crate::inference::engine::tests::common::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, assert_mentions};

const ENGINE: &str = "model.onnx_b1_gpu0_fp32.engine";
const BLUR_VALUES: usize = 16 * 64;
const FIXED_VALUES: usize = 3 * 64;

fn started(folder: &Folder, keys: &str) -> Rig {
    let engine = format!("model-engine-file={ENGINE}");
    rig(folder, &[TENSORS, &engine, keys]).playing(&rgb_caps(8))
}

fn output_size(rig: &mut Rig) -> usize {
    first_output(&rig.process(grey(1))).len()
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_saved_engine_is_not_used_once_its_model_has_changed() {
    for cache in ["engine-cache=0", "engine-cache=1"] {
        let folder = folder();
        let keys = format!("onnx-file=model.onnx {cache}");
        let start_with = |model| {
            folder.write("model.onnx", folder.read(model));
            started(&folder, &keys)
        };
        assert_eq!(output_size(&mut start_with("blur.onnx")), BLUR_VALUES);
        if cache.ends_with('1') {
            std::fs::remove_file(folder.path(&format!("{ENGINE}.rsinfer.json"))).unwrap();
        }

        let mut changed = start_with("fixed.onnx");
        assert_eq!(output_size(&mut changed), FIXED_VALUES);
        assert_mentions(&changed.warning_about(ENGINE), &["model.onnx has changed"]);
        assert_eq!(output_size(&mut start_with("blur.onnx")), BLUR_VALUES);

        let mut unchanged = start_with("blur.onnx");
        assert_eq!(progress(&mut unchanged), [""; 0]);
        assert_eq!(unchanged.warnings(), [""; 0]);

        std::fs::remove_file(folder.path("model.onnx")).unwrap();
        assert_eq!(output_size(&mut started(&folder, &keys)), BLUR_VALUES);
    }
}
