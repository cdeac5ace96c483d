//! nvinfer's debugging aids: the raw output callback and files, tensor dumps, and their replay.

use std::ffi::{CString, c_void};
use std::path::Path;
use std::sync::Arc;

use super::run::Run;
use super::session::Session;
use super::settings::Listeners;
use super::tensor_files::{Recording, append, replace};
use crate::description::config::OutputConfig;
use crate::description::spec::Tuning;
use crate::foreign::deepstream::LayerInfo;
use crate::inference::model::{Column, Item, Model, Outputs, Pending, TensorRows};
use crate::values::error::{Result, bail};
use crate::values::tensor::NetworkSize;

const INPUT_DUMP: &str = "ip_tensor_dump.bin";

type RawCallback =
    unsafe extern "C" fn(*mut c_void, *mut NetworkSize, *mut LayerInfo, u32, u32, *mut c_void);

/// A layer's name as part of a file's name. Without slashes, it cannot leave its folder.
fn flattened(layer: &str, substitute: &str) -> String {
    layer.replace('/', substitute)
}

/// `overwrite-input-tensor`: each batch takes the file's next tensor, as a dump has one for each.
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

/// An input or an output of a batch.
struct Layer<'a> {
    column: &'a Column,
    is_input: bool,
}

pub struct Taps {
    /// The address of the raw output callback, or 0.
    callback: usize,
    user_data: usize,
    /// The name of an output, and the file that replaces it.
    replays: Vec<(String, Recording)>,
    batches: u64,
}

impl Taps {
    pub fn open(session: &Session, listeners: &Listeners) -> Result<Self> {
        let config = &session.stream.output;
        let mut replays = Vec::new();
        if config.overwrite_output {
            for path in &config.output_tensor_files {
                replays.push((
                    replayed_output(&session.model, path)?,
                    Recording::open(path)?,
                ));
            }
        }
        Ok(Self {
            callback: listeners.raw_callback,
            user_data: listeners.raw_user_data,
            replays,
            batches: 0,
        })
    }

    /// Sees one batch before it is decoded. `buffer` is its buffer's address, or 0.
    pub fn observe(
        &mut self,
        run: &Run,
        session: &Session,
        outputs: &mut Outputs,
        buffer: usize,
    ) -> Result<()> {
        dump(session, outputs)?;
        self.replay(outputs)?;
        let writes_files = session.stream.output.raw_file_write;
        if self.callback == 0 && !writes_files {
            return Ok(());
        }
        let layers = layers(outputs);
        if writes_files {
            self.write_files(session.stream.element.unique_id, &layers, outputs.count)?;
        }
        // The wait for this batch may have outlasted the stop, and the user data with it.
        if self.callback != 0 && !run.is_cancelled() {
            self.call_back(session.model.network(), &layers, outputs.count, buffer);
        }
        Ok(())
    }

    fn replay(&mut self, outputs: &mut Outputs) -> Result<()> {
        for column in &mut outputs.outputs {
            let mut replays = self.replays.iter_mut();
            if let Some((_, recording)) = replays.find(|(name, _)| *name == column.info.name) {
                let recorded = recording.next(column.info.bytes() * outputs.count)?;
                column.host = recorded.holding(column.host.clone());
            }
        }
        Ok(())
    }

    fn write_files(&mut self, id: u32, layers: &[Layer], count: usize) -> Result<()> {
        let batch = self.batches;
        for Layer { column, .. } in layers {
            let layer = flattened(&column.info.name, "_");
            let path = format!(
                "gstnvdsinfer_uid-{id:02}_layer-{layer}_batch-{batch:010}_batchsize-{count:02}.bin"
            );
            replace(&path, &column.host)?;
        }
        self.batches += 1;
        Ok(())
    }

    fn call_back(&self, mut network: NetworkSize, layers: &[Layer], count: usize, buffer: usize) {
        let name = |layer: &Layer| CString::new(&*layer.column.info.name).unwrap_or_default();
        let names: Vec<_> = layers.iter().map(name).collect();
        let infos = layers.iter().zip(&names).map(|(layer, name)| {
            let data = layer.column.host.as_ptr() as *mut c_void;
            LayerInfo::new(&layer.column.info, name, layer.is_input, data)
        });
        let mut infos: Vec<_> = infos.collect();
        // SAFETY: the application promised this prototype, and all arguments outlive the call.
        unsafe {
            let callback = std::mem::transmute::<usize, RawCallback>(self.callback);
            callback(
                buffer as *mut c_void,
                &mut network,
                infos.as_mut_ptr(),
                infos.len() as u32,
                count as u32,
                self.user_data as *mut c_void,
            );
        }
    }
}

/// The name of the output that a file of `op-tensor-files` replaces.
fn replayed_output(model: &Model, path: &Path) -> Result<String> {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let names = model.signature().outputs.iter().map(|info| &info.name);
    let fitting = names.filter(|name| file.starts_with(&flattened(name, "-")));
    let Some(longest) = fitting.max_by_key(|name| name.len()) else {
        bail!(
            Config,
            "op-tensor-files: the name '{file}' does not start with that of an output"
        );
    };
    Ok(longest.clone())
}

fn dump(session: &Session, outputs: &Outputs) -> Result<()> {
    let config = &session.stream.output;
    if config.dump_input
        && let Some(picture) = outputs.inputs.get(session.model.signature().picture)
    {
        append(INPUT_DUMP, &picture.host[..picture.info.bytes()])?;
    }
    if config.dump_output {
        for column in &outputs.outputs {
            let layer = flattened(&column.info.name, "-");
            append(&format!("{layer}_op_tensor.bin"), &column.host)?;
        }
    }
    Ok(())
}

/// In the order of the engine's bindings.
fn layers(batch: &Outputs) -> Vec<Layer<'_>> {
    let layer = |is_input| move |column| Layer { column, is_input };
    let inputs = batch.inputs.iter().map(layer(true));
    let outputs = batch.outputs.iter().map(layer(false));
    let mut layers: Vec<_> = inputs.chain(outputs).collect();
    layers.sort_by_key(|layer| layer.column.info.binding);
    layers
}
