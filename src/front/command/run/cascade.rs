//! The elements of `--model` and of each `--then`.

use anyhow::Result;

use crate::front::command::files::Taken;
use crate::front::command::options::ModelOptions;
use crate::front::flow::properties;

pub fn prepare(
    first: &ModelOptions,
    others: &[ModelOptions],
    taken: &mut Taken,
) -> Result<Vec<gst::Element>> {
    let mut elements = Vec::new();
    for (index, options) in [first].into_iter().chain(others).enumerate() {
        let prepared = options.beside(first).prepare()?;
        taken.protect_model(prepared.config_file.as_deref(), &prepared.request.config);
        if !others.is_empty() && options.config.is_none() {
            properties::place_in_cascade(&prepared.element, index);
        }
        elements.push(prepared.element);
    }
    properties::require_own_ids(&elements)?;
    Ok(elements)
}
