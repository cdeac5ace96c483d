//! The cameras file, checked. Two plans' parts are equal where nothing need be restarted.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::broker::Broker;
use super::file::{self, Table, Text, at, check_name, expanded, read_password};
use crate::front::command::files;
use crate::front::flow::{properties, secrets};
use crate::stream::zones::{Form, Shape};

const USUAL_METRICS: &str = "127.0.0.1:9464";
const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_REPLICAS: u32 = 1024;

/// An element, as its factory's name and its properties.
#[derive(Clone, PartialEq)]
pub struct Recipe {
    factory: &'static str,
    properties: Vec<(String, String)>,
}

impl Recipe {
    fn read(factory: &'static str, table: &Table, folder: &Path) -> Result<Self> {
        let trial = gst::ElementFactory::make(factory).build()?;
        let mut entries = Vec::from_iter(table);
        entries.sort_by_key(|(name, _)| properties::rank(name));
        let read = |(name, value): (&String, &Text)| {
            at(value, |text| {
                let mut text = expanded(text)?;
                if properties::is_path(name) {
                    text = folder.join(text).to_string_lossy().into();
                }
                properties::set(&trial, name, &text)?;
                Ok((name.clone(), text))
            })
        };
        let properties = entries.into_iter().map(read).collect::<Result<_>>()?;
        Ok(Self {
            factory,
            properties,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.properties.iter().any(|(known, _)| known == name)
    }

    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self
            .properties
            .iter()
            .filter(|(name, _)| properties::is_path(name));
        paths.map(|(_, path)| path.into())
    }

    /// `prepare` sets what the file's properties may override.
    pub fn make(&self, prepare: impl FnOnce(&gst::Element)) -> Result<gst::Element> {
        let element = gst::ElementFactory::make(self.factory).build()?;
        prepare(&element);
        for (name, text) in &self.properties {
            properties::set(&element, name, text)?;
        }
        Ok(element)
    }
}

#[derive(Clone, PartialEq)]
pub struct Camera {
    pub uri: String,
    pub tracker: Recipe,
    /// `None` where it has no zones or lines.
    pub counting: Option<Recipe>,
    pub timeout: Duration,
}

#[derive(Clone, Default, PartialEq)]
pub struct Outputs {
    /// `-` is standard output.
    pub events: Option<PathBuf>,
    pub results: Option<PathBuf>,
    pub broker: Option<Broker>,
}

/// A part of the plan, and the line that it starts on.
pub struct Placed<T> {
    pub value: T,
    pub line: u64,
}

pub struct Plan {
    pub models: Vec<Placed<Recipe>>,
    pub cameras: BTreeMap<String, Camera>,
    pub outputs: Outputs,
    pub metrics: Option<SocketAddr>,
    pub replicas: u32,
}

impl Plan {
    /// `bytes` are those of the file at `path`, whose folder its paths start from.
    pub fn read(bytes: &[u8], path: &Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new("/"));
        let file = file::parse(bytes)?;
        at(&file.models, |models| {
            ensure!(!models.is_empty(), "'models' needs at least one");
            Ok(())
        })?;
        let model = |table: &serde_saphyr::Spanned<Table>| {
            Ok(Placed {
                value: Recipe::read("rsinfer", &table.value, folder)?,
                line: table.referenced.line(),
            })
        };
        let timeout = file
            .timeout
            .as_ref()
            .map(|it| at(it, seconds))
            .transpose()?;
        let common = Camera {
            uri: String::new(),
            tracker: Recipe::read("rsinfertrack", &file.tracker, folder)?,
            counting: Some(Recipe::read("rsinferzones", &file.counting, folder)?),
            timeout: timeout.unwrap_or(USUAL_TIMEOUT),
        };
        let mut cameras = BTreeMap::new();
        for (name, camera) in &file.cameras {
            at(camera, |_| check_name(name))?;
            cameras.insert(name.clone(), read_camera(&camera.value, &common, folder)?);
        }
        let replicas = file.replicas.as_ref().map(|it| at(it, replica_count));
        let models: Vec<_> = file.models.value.iter().map(model).collect::<Result<_>>()?;
        let video_file = |camera: &Camera| Some(glib::filename_from_uri(&camera.uri).ok()?.0);
        let mut inputs = Vec::from_iter(cameras.values().filter_map(video_file));
        inputs.extend(models.iter().flat_map(|model| model.value.paths()));
        Ok(Self {
            models,
            cameras,
            outputs: read_outputs(&file.outputs, path, &inputs, folder)?,
            metrics: match &file.metrics {
                Some(text) => at(text, |text| metrics_address(&expanded(text)?))?,
                None => metrics_address(USUAL_METRICS)?,
            },
            replicas: replicas.transpose()?.unwrap_or(1),
        })
    }
}

fn seconds(seconds: &f64) -> Result<Duration> {
    ensure!(
        (0.1..=86_400.0).contains(seconds),
        "'timeout' is 0.1 to 86400 seconds"
    );
    Ok(Duration::from_secs_f64(*seconds))
}

fn replica_count(count: &u32) -> Result<u32> {
    ensure!(
        (1..=MOST_REPLICAS).contains(count),
        "'replicas' is 1 to {MOST_REPLICAS}"
    );
    Ok(*count)
}

fn metrics_address(text: &str) -> Result<Option<SocketAddr>> {
    if ["off", "false"].contains(&text) {
        return Ok(None);
    }
    let address = text.replace("localhost:", "127.0.0.1:").parse();
    let advice = || format!("'metrics' is off, or an address and a port, as in {USUAL_METRICS}");
    address.map(Some).with_context(advice)
}

fn read_camera(camera: &file::Camera, common: &Camera, folder: &Path) -> Result<Camera> {
    let mut counting = common.counting.clone();
    let mut lists = Vec::new();
    for (key, table, form) in [
        ("zones", &camera.zones, Form::Area),
        ("lines", &camera.lines, Form::Line),
    ] {
        let mut list = String::new();
        for (name, points) in table {
            at(points, |points| {
                let is_both = camera.zones.contains_key(name) && camera.lines.contains_key(name);
                ensure!(!is_both, "a zone and a line are both called '{name}'");
                check_name(name)?;
                Shape::parse(name, points, form)?;
                list += &format!("{name}: {points};");
                Ok(())
            })?;
        }
        lists.push((key.to_owned(), list));
    }
    at(&camera.uri, |_| {
        Ok(Shape::parse_all(&lists[0].1, &lists[1].1)?)
    })?;
    counting.take_if(|_| camera.zones.is_empty() && camera.lines.is_empty());
    if let Some(recipe) = &mut counting {
        recipe.properties.extend(lists);
    }
    Ok(Camera {
        uri: read_uri(camera, folder)?,
        counting,
        ..common.clone()
    })
}

fn read_uri(camera: &file::Camera, folder: &Path) -> Result<String> {
    let username = camera.username.as_ref().map(|it| at(it, |it| expanded(it)));
    let (username, password) = (
        username.transpose()?,
        read_password(camera.password.as_ref())?,
    );
    at(&camera.uri, |uri| {
        let uri = expanded(uri)?;
        secrets::learn_address(&uri);
        let Some((scheme, rest)) = uri.split_once("://") else {
            let path = folder.join(&uri);
            ensure!(
                path.is_file(),
                "'{uri}' is neither a file nor an address such as rtsp://host/path"
            );
            return Ok(glib::filename_to_uri(path, None)?.into());
        };
        let is_known =
            gst::Element::make_from_uri(gst::URIType::Src, &format!("{scheme}://"), None);
        if is_known.is_err_and(|cause| cause.matches(gst::URIError::UnsupportedProtocol)) {
            bail!("no installed GStreamer plugin reads {scheme}://");
        }
        let encoded = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let uri = match (&username, &password) {
            (None, None) => secrets::encode_login(&uri),
            (Some(user), Some(word)) => {
                format!("{scheme}://{}:{}@{rest}", encoded(user), encoded(word))
            }
            _ => bail!("give both 'username' and 'password', or neither"),
        };
        secrets::learn_address(&uri);
        Ok(uri)
    })
}

fn read_outputs(
    outputs: &file::Outputs,
    own: &Path,
    inputs: &[PathBuf],
    folder: &Path,
) -> Result<Outputs> {
    let path = |text: &String| match expanded(text)?.as_str() {
        "-" => Ok(PathBuf::from("-")),
        text => {
            let path = folder.join(text);
            ensure!(!files::is_same(&path, own), "that is this file");
            let is_input = inputs.iter().any(|input| files::is_same(&path, input));
            ensure!(!is_input, "that is a camera's video or a model's file");
            ensure!(
                path.parent().is_some_and(Path::is_dir),
                "{} has no folder",
                path.display()
            );
            Ok(path)
        }
    };
    let file = |text: &Option<Text>| text.as_ref().map(|it| at(it, path)).transpose();
    let mut outputs = Outputs {
        events: file(&outputs.events)?,
        results: file(&outputs.results)?,
        broker: (outputs.mqtt.as_ref().map(|it| Broker::read(it, folder))).transpose()?,
    };
    if outputs == Outputs::default() {
        outputs.events = Some("-".into());
    }
    Ok(outputs)
}
