//! Decoding, through the library's public functions.

mod auto;
mod clustering;
mod custom;
mod device;
mod exporters;
mod frame;
mod layouts;
mod libraries;
mod pixels_and_classes;
mod samples;
mod stand_ins;
mod turned;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use crate::description::config::{ClusterMode, DecodeConfig, Layout};
use crate::description::layouts::{Activation, Evidence};
use crate::description::spec::ThresholdOverrides;
use crate::foreign::custom::CustomLibrary;
use crate::inference::decode::{Counts, Decoder, resolve};
use crate::support::seeded;
use crate::values::error::Result;
use crate::values::results::{
    Classification, Decoded, Detection, Mapping, Rect, Segmentation, Source,
};
use crate::values::tensor::{DataType, NetworkSize, Shared, Tensor, TensorInfo};
use tempfile::NamedTempFile;

const NETWORK: NetworkSize = NetworkSize {
    width: 200,
    height: 100,
    channels: 3,
};

const FRAME: [u32; 2] = [200, 100];

fn aligned(bytes: &[u8]) -> Shared<u8> {
    let words: Vec<u64> = bytemuck::pod_collect_to_vec(bytes);
    Shared::from(words).cast::<u8>().slice(0..bytes.len())
}

fn typed(name: &str, data_type: DataType, dims: &[usize], values: &[f32]) -> Tensor {
    fn bytes<T: bytemuck::Pod>(values: &[f32], convert: fn(f32) -> T) -> Shared<u8> {
        let converted: Vec<_> = values.iter().copied().map(convert).collect();
        aligned(bytemuck::cast_slice(&converted))
    }
    let info = TensorInfo {
        name: name.into(),
        data_type,
        dims: dims.into(),
        binding: 1,
        most_rows: None,
    };
    assert_eq!(info.elements(), values.len(), "{info}");
    let host = match data_type {
        DataType::F32 => bytes(values, |value| value),
        DataType::F16 => bytes(values, half::f16::from_f32),
        DataType::I8 => bytes(values, |value| value as i8),
        DataType::I32 => bytes(values, |value| value as i32),
        DataType::I64 => bytes(values, |value| value as i64),
        DataType::U8 | DataType::Bool => bytes(values, |value| value as u8),
    };
    Tensor {
        info: Arc::new(info),
        host,
        device: 0,
    }
}

fn tensor(name: &str, dims: &[usize], values: &[f32]) -> Tensor {
    typed(name, DataType::F32, dims, values)
}

fn by_row<const N: usize>(name: &str, rows: &[[f32; N]]) -> Tensor {
    tensor(name, &[rows.len(), N], rows.as_flattened())
}

/// `rows` transposed, and followed by rows of zeros so that there are more rows than columns.
fn by_column<const N: usize>(name: &str, rows: &[[f32; N]]) -> Tensor {
    let count = rows.len() + N;
    let value = |index: usize| {
        rows.get(index % count)
            .map_or(0.0, |row| row[index / count])
    };
    tensor(
        name,
        &[N, count],
        &(0..N * count).map(value).collect::<Vec<_>>(),
    )
}

fn text_file(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

/// A config with one item's outputs.
#[derive(Clone)]
struct Case {
    config: DecodeConfig,
    outputs: Vec<Tensor>,
    network: NetworkSize,
    mapping: Mapping,
    library: Option<Arc<CustomLibrary>>,
    library_absent: bool,
    is_checked: bool,
}

impl Case {
    fn new(layout: impl Into<Option<Layout>>, outputs: impl Into<Vec<Tensor>>) -> Self {
        Self {
            config: DecodeConfig {
                layout: layout.into(),
                ..DecodeConfig::default()
            },
            outputs: outputs.into(),
            network: NETWORK,
            mapping: Mapping::unscaled(FRAME),
            library: None,
            library_absent: false,
            is_checked: true,
        }
    }

    /// A detector of three classes, without clustering, whose parser's library is absent.
    fn parsed_by(function: &str, outputs: impl Into<Vec<Tensor>>) -> Self {
        let mut case = Self::new(None, outputs);
        case.config.bbox_func = Some(function.into());
        case.config.num_classes = 3;
        case.config.cluster_mode = Some(ClusterMode::None);
        case.library_absent = true;
        case
    }

    fn with(mut self, change: impl FnOnce(&mut DecodeConfig)) -> Self {
        change(&mut self.config);
        self
    }

    fn mapped(self, mapping: Mapping) -> Self {
        Self { mapping, ..self }
    }

    fn infos(&self) -> Vec<Arc<TensorInfo>> {
        self.outputs
            .iter()
            .map(|tensor| tensor.info.clone())
            .collect()
    }

    /// The outputs serve as a trial run's too.
    fn evidence(&self) -> Evidence<'_> {
        Evidence {
            trial: Some(&self.outputs),
            ..Evidence::default()
        }
    }

    fn resolved(&self, warnings: &mut Vec<String>) -> Result<DecodeConfig> {
        let mut config = self.config.clone();
        config.settle();
        config.rules.checks_values &= self.is_checked;
        resolve(
            &mut config,
            &self.infos(),
            self.network,
            self.evidence(),
            warnings,
        )?;
        Ok(config)
    }

    fn build(&self, warnings: &mut Vec<String>) -> Result<Decoder> {
        let absent = self
            .library_absent
            .then_some(Path::new("/absent/libparser.so"));
        let config = self.resolved(warnings)?;
        let infos = self.infos();
        let model = config.model(&infos, self.network, self.evidence());
        Decoder::new(
            &config,
            model,
            self.library.clone(),
            absent,
            false,
            warnings,
        )
    }

    /// For values that no model would give.
    fn unchecked(self) -> Self {
        Self {
            is_checked: false,
            ..self
        }
    }

    #[track_caller]
    fn decoder(&self) -> Decoder {
        self.build(&mut Vec::new()).unwrap()
    }

    #[track_caller]
    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        self.build(&mut warnings).unwrap();
        warnings
    }

    fn run(&self, decoder: &Decoder) -> Result<(Decoded, Counts)> {
        self.run_with(decoder, ThresholdOverrides::default())
    }

    fn run_with(
        &self,
        decoder: &Decoder,
        overrides: ThresholdOverrides,
    ) -> Result<(Decoded, Counts)> {
        let mut counts = Counts::default();
        let decoded = decoder.decode(&self.outputs, None, &self.mapping, overrides, &mut counts)?;
        Ok((decoded, counts))
    }

    #[track_caller]
    fn decoded(&self) -> Decoded {
        self.run(&self.decoder()).unwrap().0
    }

    #[track_caller]
    fn counts(&self) -> Counts {
        self.run(&self.decoder()).unwrap().1
    }

    #[track_caller]
    fn detections(&self) -> Vec<Detection> {
        detections(self.decoded())
    }

    #[track_caller]
    fn classification(&self) -> Classification {
        match self.decoded() {
            Decoded::Classification(found) => found,
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    fn segmentation(&self) -> Segmentation {
        match self.decoded() {
            Decoded::Segmentation(found) => found,
            other => panic!("{other:?}"),
        }
    }

    /// Each object is its class, its confidence, and its box by corner and size.
    #[track_caller]
    fn finds(&self, expected: &[(u32, f32, [f32; 4])]) -> Vec<Detection> {
        let found = self.detections();
        assert_eq!(found.len(), expected.len(), "{found:#?}");
        for (found, &(class_id, confidence, rect)) in found.iter().zip(expected) {
            assert_eq!(found.class_id, class_id, "{found:?}");
            assert_close(&[found.confidence], &[confidence], 1e-3);
            assert_close(&sides(found.rect), &rect, 0.01);
        }
        found
    }

    /// Setting up or decoding fails with a message that has all of `words`.
    #[track_caller]
    fn fails_with(&self, words: &[&str]) {
        let result = self
            .build(&mut Vec::new())
            .and_then(|decoder| self.run(&decoder));
        let message = result.unwrap_err().message;
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
}

#[track_caller]
fn detections(decoded: Decoded) -> Vec<Detection> {
    match decoded {
        Decoded::Detections(found) => found,
        other => panic!("{other:?}"),
    }
}

fn sides(rect: Rect) -> [f32; 4] {
    [rect.left, rect.top, rect.width, rect.height]
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    let close = |(a, b): (&f32, &f32)| (a - b).abs() <= tolerance;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(close),
        "found {found:?}, expected {expected:?}"
    );
}
