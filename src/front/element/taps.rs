//! nvinfer's debugging aids: the raw output callback and files, tensor dumps, and their replay.

use std::ffi::{CString, c_void};
use std::path::PathBuf;
use std::sync::Arc;

use super::session::Session;
use super::tensor_files::{Recording, append, replace};
use crate::description::config::OutputConfig;
use crate::description::spec::Tuning;
use crate::foreign::deepstream::LayerInfo;
use crate::inference::model::{Column, Item, Model, Outputs, Pending, TensorRows};
use crate::values::error::{Result, error};
use crate::values::tensor::NetworkSize;

const INPUT_DUMP: &str = "ip_tensor_dump.bin";

type RawCallback =
    unsafe extern "C" fn(*mut c_void, *mut NetworkSize, *mut LayerInfo, u32, u32, *mut c_void);

/// A layer's name as part of a file's name. Without slashes, it cannot leave its folder.
fn flattened(layer: &str, substitute: &str) -> String {
    layer.replace('/', substitute)
}

/// `overwrite-input-tensor`: each batch takes the file's next tensor, as the dump has one per batch.
pub struct InputReplay(Recording);

impl InputReplay {
    pub fn open(config: &OutputConfig) -> Result<Option<Self>> {
        config
            .input_tensor_file
            .as_deref()
            .filter(|_| config.overwrite_input)
            .map(|path| Recording::open(path).map(Self))
            .transpose()
    }

    pub fn submit(
        &mut self,
        model: &Model,
        items: &[Item],
        tuning: &Arc<Tuning>,
    ) -> Result<Pending> {
        let signature = model.signature();
        let tensor = self
            .0
            .next(signature.inputs[signature.picture].info.bytes())?;
        let rows = TensorRows::on_host([signature.picture], tensor);
        let replayed = |item| Ok(Item::tensors(rows.clone(), model.mapping_of(item)?));
        let items = items.iter().map(replayed).collect::<Result<Vec<_>>>()?;
        model.submit_with(&items, tuning)
    }
}

pub struct Taps {
    /// The addresses of the callback and of its user data.
    callback: [usize; 2],
    /// The name of an output, and the file that replaces it.
    replays: Vec<(String, Recording)>,
    batches: u64,
}

impl Taps {
    pub fn open(session: &Session, callback: [usize; 2]) -> Result<Self> {
        let config = &session.config.output;
        let replay = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let outputs = session
                .model
                .signature()
                .outputs
                .iter()
                .filter(|info| name.starts_with(&flattened(&info.name, "-")));
            let output = outputs.max_by_key(|info| info.name.len());
            let output = output.ok_or_else(|| {
                error!(
                    Config,
                    "op-tensor-files: the name '{name}' does not start with that of an output"
                )
            })?;
            Ok((output.name.clone(), Recording::open(path)?))
        };
        let files = config
            .output_tensor_files
            .iter()
            .filter(|_| config.overwrite_output);
        Ok(Self {
            callback,
            replays: files.map(replay).collect::<Result<_>>()?,
            batches: 0,
        })
    }

    /// Sees one batch before it is decoded. `buffer` is its buffer's address, or 0.
    pub fn observe(
        &mut self,
        session: &Session,
        outputs: &mut Outputs,
        buffer: usize,
    ) -> Result<()> {
        let config = &session.config.output;
        if let Some(picture) = outputs
            .inputs
            .get(session.model.signature().picture)
            .filter(|_| config.dump_input)
        {
            append(INPUT_DUMP, &picture.host[..picture.info.bytes()])?;
        }
        for column in &mut outputs.outputs {
            if config.dump_output {
                append(
                    &format!("{}_op_tensor.bin", flattened(&column.info.name, "-")),
                    &column.host,
                )?;
            }
            if let Some((_, recording)) = self
                .replays
                .iter_mut()
                .find(|(name, _)| *name == column.info.name)
            {
                column.host = recording
                    .next(column.info.bytes() * outputs.count)?
                    .holding(column.host.clone());
            }
        }
        if self.callback[0] == 0 && !config.raw_file_write {
            return Ok(());
        }

        let inputs = outputs.inputs.iter().map(|column| (column, true));
        let mut layers: Vec<_> = inputs
            .chain(outputs.outputs.iter().map(|column| (column, false)))
            .collect();
        layers.sort_by_key(|(column, _)| column.info.binding);
        if config.raw_file_write {
            for (column, _) in &layers {
                let (id, layer) = (
                    session.config.element.unique_id,
                    flattened(&column.info.name, "_"),
                );
                let path = format!(
                    "gstnvdsinfer_uid-{id:02}_layer-{layer}_batch-{:010}_batchsize-{:02}.bin",
                    self.batches, outputs.count
                );
                replace(&path, &column.host)?;
            }
            self.batches += 1;
        }
        if self.callback[0] != 0 {
            self.call_back(session.model.network(), &layers, outputs.count, buffer);
        }
        Ok(())
    }

    fn call_back(
        &self,
        mut network: NetworkSize,
        layers: &[(&Column, bool)],
        count: usize,
        buffer: usize,
    ) {
        let names: Vec<_> = layers
            .iter()
            .map(|(column, _)| CString::new(column.info.name.as_str()).unwrap_or_default())
            .collect();
        let infos = layers.iter().zip(&names).map(|((column, is_input), name)| {
            LayerInfo::new(
                &column.info,
                name,
                *is_input,
                column.host.as_ptr() as *mut c_void,
            )
        });
        let mut infos: Vec<_> = infos.collect();
        // SAFETY: the application promised this prototype, and all arguments outlive the call.
        unsafe {
            let callback = std::mem::transmute::<usize, RawCallback>(self.callback[0]);
            callback(
                buffer as *mut c_void,
                &mut network,
                infos.as_mut_ptr(),
                infos.len() as u32,
                count as u32,
                self.callback[1] as *mut c_void,
            );
        }
    }
}
