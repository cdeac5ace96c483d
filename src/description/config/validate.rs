//! The checks that involve more than one key.

use super::value::Parsed;
use super::{ClusterMode, ColourFormat, Config, MAX_INPUT_SIDE, NetworkType};
use crate::values::error::{Result, bail, error};

impl Config {
    /// Checks the keys against each other, once properties have been applied. It opens no file, and
    /// asks for no model, since applications often name that in a property.
    pub fn validate(&self) -> Result<()> {
        if self.element.unique_id == 0 {
            bail!(Config, "the unique id (gie-unique-id) must not be 0");
        }
        if !self.element.input_tensor_from_meta {
            self.validate_input()?;
        }
        if self.decode.layout.is_none() {
            self.validate_parsing()?;
        }
        if self.element.input_tensor_from_meta && self.select.tiling.is_on() {
            bail!(
                Config,
                "with input-tensor-meta, nvdspreprocess chooses the regions; remove regions and \
                 tile-size"
            );
        }
        let output = &self.output;
        if output.overwrite_input && output.input_tensor_file.is_none() {
            bail!(Config, "overwrite-input-tensor needs ip-tensor-file");
        }
        if output.overwrite_output && output.output_tensor_files.is_empty() {
            bail!(Config, "overwrite-output-tensor needs op-tensor-files");
        }
        Ok(())
    }

    fn validate_input(&self) -> Result<()> {
        let input = &self.input;
        let channels = match input.colour {
            ColourFormat::Grey => 1,
            ColourFormat::Rgb | ColourFormat::Bgr => 3,
        };
        if let Some([found, ..]) = input.infer_dims
            && found as usize != channels
        {
            bail!(
                Config,
                "infer-dims has {found} channels, but model-color-format has {channels}; \
                 infer-dims is C;H;W, even for an NHWC model"
            );
        }
        if input.crop.template.is_some() && input.centre_crop.is_some() {
            bail!(
                Config,
                "centre-crop would undo align-keypoints; remove one of them"
            );
        }
        self.check_picture_size()
            .map_err(|fault| error!(Config, "infer-dims: {fault}"))?;
        let uses_offsets = input.scale > 0.0 && input.mean_file.is_none();
        let offsets = if uses_offsets { input.offsets.len() } else { 0 };
        for (key, found) in [
            ("offsets", offsets),
            ("input-mean", input.mean.len()),
            ("input-std", input.deviation.len()),
        ] {
            if found != 0 && found != channels {
                bail!(
                    Config,
                    "{key} needs a value for each of model-color-format's {channels} channels, \
                     and has {found}"
                );
            }
        }
        Ok(())
    }

    /// An engine takes the memory for `infer-dims` before the preprocessing sees its input.
    pub(super) fn check_picture_size(&self) -> Parsed<()> {
        let Some([channels, height, width]) = self.input.infer_dims else {
            return Ok(());
        };
        let fits = channels <= 3 && height.max(width) as usize <= MAX_INPUT_SIDE;
        if fits || self.element.input_tensor_from_meta {
            return Ok(());
        }
        Err(format!(
            "{channels};{height};{width} is above a picture's limit of \
             3;{MAX_INPUT_SIDE};{MAX_INPUT_SIDE}"
        ))
    }

    fn validate_parsing(&self) -> Result<()> {
        let decode = &self.decode;
        let has_masks = decode.network_type == NetworkType::InstanceSegmentation;
        if (has_masks || decode.network_type == NetworkType::Detector) && decode.num_classes == 0 {
            bail!(
                Config,
                "a detector needs num-detected-classes; or set decoder=auto, or a network-type \
                 of 1 (classifier), 2 (segmentation) or 100 (tensors only)"
            );
        }
        if (has_masks || self.output.instance_mask)
            && decode.cluster_mode != Some(ClusterMode::None)
        {
            bail!(
                Config,
                "network-type=3 and output-instance-mask need cluster-mode=4"
            );
        }
        Ok(())
    }
}
