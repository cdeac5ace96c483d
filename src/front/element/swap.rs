//! The loader thread: loads another model while the old one plays, and frees the old one after.

use std::sync::Arc;

use parking_lot::Mutex;

use super::bus::{self, Status};
use super::run::{Run, catch_panic};
use super::session::Session;
use super::settings::{ConfigFile, Settings, Swap, SwapKind, Values};
use super::state::LoaderWork;
use crate::description::spec::Request;
use crate::foreign::exit;
use crate::inference::engine::Loading;
use crate::inference::model::Model;
use crate::values::error::{Result, bail};
use crate::values::log::LOAD;

pub struct Loader {
    run: Arc<Run>,
    settings: Arc<Mutex<Settings>>,
}

impl Loader {
    pub fn new(run: Arc<Run>, settings: Arc<Mutex<Settings>>) -> Self {
        Self { run, settings }
    }

    pub fn work(self) {
        let run = &self.run;
        while let Some(work) = exit::aside(|| run.state.next_loader_work()) {
            match work {
                LoaderWork::Free(sessions) => {
                    drop(sessions);
                    gst::debug!(LOAD, obj = run.srcpad, "Let go of the replaced model");
                }
                LoaderWork::Swaps => run.guard(|| self.take_next_swap()),
            }
        }
    }

    /// Changes the settings, unless they belong to the next run by now.
    fn with_settings<T>(&self, work: impl FnOnce(&mut Settings) -> T) -> Option<T> {
        let mut settings = self.settings.lock();
        (!self.run.is_cancelled()).then(|| work(&mut settings))
    }

    fn take_next_swap(&self) -> Result<()> {
        let next = self.with_settings(|it| Some((it.next_swap()?, it.values().clone())));
        let Some((swap, values)) = next.flatten() else {
            return Ok(());
        };
        let run = &self.run;
        gst::debug!(
            LOAD,
            obj = run.srcpad,
            "Swapping to {}",
            swap.path.display()
        );
        if run.state.has_successor() {
            let reason = "the model loaded before it has not seen a buffer yet";
            self.refuse(&swap, Status::Unknown, reason);
        } else {
            self.attempt(swap, &values)?;
        }
        // Further ones may be waiting.
        run.state.announce_swaps();
        Ok(())
    }

    fn attempt(&self, swap: Swap, values: &Values) -> Result<()> {
        let file = values.read_file_for(&swap);
        let proposed = values.after(&swap, file.clone());
        match catch_panic(|| self.load(swap.kind, &proposed)) {
            Ok(session) => self.accept(swap, file, &Arc::new(session))?,
            Err(cause) => self.refuse(&swap, Status::from(&cause), &cause.message),
        }
        Ok(())
    }

    fn accept(&self, swap: Swap, file: ConfigFile, session: &Arc<Session>) -> Result<()> {
        let description = &session.model.info().description;
        gst::debug!(
            LOAD,
            obj = self.run.srcpad,
            "The next buffer goes to {description}"
        );
        let accepted = self.with_settings(|settings| {
            settings.accept_swap(file);
            let tuning = settings.values().tuning(&session.metadata)?;
            self.run
                .state
                .set_successor(session.clone(), tuning, swap.path);
            Ok(())
        });
        accepted.unwrap_or(Ok(()))
    }

    fn refuse(&self, swap: &Swap, status: Status, reason: &str) {
        self.with_settings(Settings::refuse_swap);
        self.run.warn(&bus::refused_swap(&swap.path, reason));
        self.run
            .post(|element| bus::model_updated(element, status, &swap.path));
    }

    fn load(&self, kind: SwapKind, values: &Values) -> Result<Session> {
        exit::expect_new_statics();
        let listener = |notice| self.run.post(|element| bus::notice(element, notice));
        let loading = Loading {
            cancelled: &self.run.cancelled,
            listener: &listener,
        };
        let (request, warnings) = values.request()?;
        if kind == SwapKind::Config {
            warnings.into_iter().for_each(|text| loading.warn(text));
        }
        // The first to swap a shared model is always apart from the others, which is no news.
        let opened = Model::open(&request, &loading)?;
        let old = self.run.state.session();
        if kind != SwapKind::Model {
            check_input_size(&old.model, &opened.model)?;
        }
        check_labels(&request, &old.model, &opened.model, &loading)?;
        Ok(Session::new(opened, &loading))
    }
}

fn check_input_size(old: &Model, new: &Model) -> Result<()> {
    let size = |model: &Model| format!("{}x{}", model.network().width, model.network().height);
    let [old, new] = [old, new].map(size);
    if old != new {
        bail!(
            Config,
            "its input is {new}, and that of the running model {old}"
        );
    }
    Ok(())
}

/// Refuses to lend labels to an engine that is evidently of another model, and says so where a
/// swap leaves the classes without names.
fn check_labels(request: &Request, old: &Model, new: &Model, loading: &Loading) -> Result<()> {
    let Some(old_file) = &old.spec().decode.label_file else {
        return Ok(());
    };
    let old_file = old_file.display();
    let decode = &new.spec().decode;
    let is_lent = decode.label_file.is_some() && request.inherits_label_file();
    if is_lent && output_shapes(old) != output_shapes(new) {
        bail!(
            Config,
            "its outputs differ from the running model's, so {old_file} may not name its classes. \
             Set labels to its label file first"
        );
    }
    if decode.label_file.is_none() && decode.model_labels.is_empty() {
        loading.warn(format!(
            "The new model's classes have no names, since {old_file} belongs to the old one. Set \
             labels before a swap, or labelfile-path in the config that you swap to"
        ));
    }
    Ok(())
}

fn output_shapes(model: &Model) -> Vec<&[usize]> {
    let outputs = model.signature().outputs.iter();
    let mut shapes: Vec<_> = outputs.map(|output| &output.dims[..]).collect();
    shapes.sort_unstable();
    shapes
}
