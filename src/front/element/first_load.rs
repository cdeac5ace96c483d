//! The load on the way from READY to PAUSED.

use std::path::PathBuf;

use super::session::Session;
use super::settings::{Fallback, Values};
use crate::inference::engine::Loading;
use crate::inference::model::Model;
use crate::values::error::{Error, ErrorKind, Result};

/// Loads `values`. Where swaps that a stop overtook turn out to be bad, it goes back to the model
/// before them, as they would have while playing, and lists them.
pub fn load(
    values: &Values,
    fallbacks: &[Fallback],
    loading: &Loading,
) -> Result<(Session, Vec<(PathBuf, Error)>)> {
    let mut refused = Vec::new();
    let mut outcome = load_one(values, loading);
    for fallback in fallbacks.iter().rev() {
        match outcome {
            Err(cause) if cause.kind != ErrorKind::Cancelled => {
                refused.push((fallback.swap_path.clone(), cause));
                outcome = load_one(&fallback.before, loading);
            }
            _ => break,
        }
    }
    Ok((outcome?, refused))
}

fn load_one(values: &Values, loading: &Loading) -> Result<Session> {
    let (request, warnings) = values.request()?;
    warnings.into_iter().for_each(|text| loading.warn(text));
    let opened = Model::open(&request, loading)?;
    if opened.is_apart
        && let Some(id) = &opened.model.spec().instance_id
    {
        loading.warn(format!(
            "model-instance-id '{id}' is in use with another model or other settings, so this one \
             is loaded apart"
        ));
    }
    Ok(Session::new(opened, loading))
}
