//! Sends each camera's results and events where the file says. Nothing here waits for a reader.

use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::SystemTime;

use anyhow::{Context, Result};
use parking_lot::RwLock;
use serde::Serialize;

use super::metrics::METRICS;
use super::mqtt::Publisher;
use super::plan;
use crate::front::command::terminal::warn;
use crate::stream::report::{Existing, LineWriter};

/// A line's own fields, behind those that every line has.
#[derive(Serialize)]
struct Line<'a, T> {
    camera: &'a str,
    time: String,
    #[serde(flatten)]
    content: T,
}

fn line(camera: &str, time: SystemTime, content: impl Serialize) -> String {
    let line = Line {
        camera,
        time: humantime::format_rfc3339_millis(time).to_string(),
        content,
    };
    serde_json::to_string(&line).unwrap_or_default()
}

struct File {
    path: PathBuf,
    writer: LineWriter,
    warning: Once,
}

impl File {
    fn open(path: &Path) -> Result<Self> {
        let writer = match path.to_str() {
            Some("-") => LineWriter::standard_output(),
            _ => LineWriter::open(path, Existing::Keep),
        };
        Ok(Self {
            writer: writer.with_context(|| format!("cannot write {}", path.display()))?,
            path: path.into(),
            warning: Once::new(),
        })
    }

    fn write(&self, line: String, kind: &str) {
        if let Err(cause) = self.writer.push(line) {
            METRICS.count_loss("file", kind);
            let name = self.path.display();
            (self.warning)
                .call_once(|| warn(format_args!("lines for {name} are being lost: {cause}")));
        }
    }
}

#[derive(Default)]
struct Open {
    events: Option<File>,
    results: Option<File>,
    publisher: Option<Publisher>,
}

/// Outputs that are open, but not yet in use.
pub struct Change {
    new: Open,
    keeps_publisher: bool,
}

#[derive(Default)]
pub struct Outputs(RwLock<Open>);

impl Outputs {
    /// Files are opened anew, which also follows one that has been rotated.
    pub fn prepare(&self, wanted: &plan::Outputs) -> Result<Change> {
        let present = self.0.read();
        let keeps_publisher =
            present.publisher.as_ref().map(|it| &it.broker) == wanted.broker.as_ref();
        let new_broker = wanted.broker.as_ref().filter(|_| !keeps_publisher);
        let new = Open {
            events: wanted.events.as_deref().map(File::open).transpose()?,
            results: wanted.results.as_deref().map(File::open).transpose()?,
            publisher: new_broker.map(Publisher::start).transpose()?,
        };
        Ok(Change {
            new,
            keeps_publisher,
        })
    }

    pub fn apply(&self, mut change: Change) {
        let mut present = self.0.write();
        if change.keeps_publisher {
            change.new.publisher = present.publisher.take();
        }
        let old = std::mem::replace(&mut *present, change.new);
        drop(present);
        if let Some(publisher) = old.publisher {
            publisher.close(self.0.read().publisher.as_ref());
        }
    }

    pub fn close(&self) {
        self.apply(Change {
            new: Open::default(),
            keeps_publisher: false,
        });
    }

    pub fn event(&self, camera: &str, time: SystemTime, event: impl Serialize) {
        let (open, line) = (self.0.read(), line(camera, time, event));
        if let Some(publisher) = &open.publisher {
            publisher.publish_event(camera, line.clone());
        }
        if let Some(file) = &open.events {
            file.write(line, "event");
        }
    }

    pub fn result(&self, camera: &str, time: SystemTime, result: impl Serialize) {
        let open = self.0.read();
        let publisher = open.publisher.as_ref().filter(|it| it.broker.takes_results);
        if publisher.is_none() && open.results.is_none() {
            return;
        }
        let line = line(camera, time, result);
        if let Some(publisher) = publisher {
            publisher.publish_result(camera, &line);
        }
        if let Some(file) = &open.results {
            file.write(line, "result");
        }
    }
}
