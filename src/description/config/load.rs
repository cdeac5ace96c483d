//! Runs a config file through the table of keys.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::document::{Document, Entry, Group, Raw, Remark, quoted};
use super::keys::{self, CLASS, Key, PROPERTY, Table, Use};
use super::value::Value;
use super::{Config, DecodeConfig, NetworkType, Sampling, ini, yaml};
use crate::description::file;
use crate::description::model_file::MAX_CLASSES;
use crate::values::error::{Error, ErrorKind, Result, bail, error};

const MAX_MIB: u64 = 1;
const MAX_WARNINGS: usize = 100;
/// The most warnings that an error repeats.
const MAX_HINTS: usize = 3;
const CLASS_PREFIX: &str = "class-attrs-";
const ALL_CLASSES: &str = "class-attrs-all";

/// The line of a key that no file has set.
const NO_LINE: usize = 0;

/// The keys that a group set, with their lines.
type Lines = BTreeMap<&'static str, usize>;

/// A config file, read.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub config: Config,
    /// Each as `file:line: key: message`, in order of line.
    pub warnings: Vec<String>,
    /// The file, as warnings name it.
    name: String,
    /// The warnings that may explain why the model does not load.
    slips: Vec<String>,
    properties: Lines,
    /// `None` is `[class-attrs-all]`.
    classes: BTreeMap<Option<u32>, Lines>,
}

impl Loaded {
    /// Adds the file's slips, such as a misspelt key, to an error that they can cause.
    pub fn hinted(&self, error: Error) -> Error {
        hinted(error, &self.slips)
    }

    /// Whether the file sets this key of `[property]`, by this or an older name.
    pub fn sets(&self, key: &str) -> bool {
        self.properties.contains_key(key)
    }

    /// A config without a file.
    pub fn without_file(config: Config) -> Self {
        Self {
            config,
            warnings: Vec::new(),
            name: String::new(),
            slips: Vec::new(),
            properties: Lines::new(),
            classes: BTreeMap::new(),
        }
    }

    /// Sets a key of `[property]` over the file's. Paths start from the working directory.
    pub fn set(&mut self, name: &str, text: &str) -> Result<()> {
        let Some(key) = keys::find(PROPERTY, name) else {
            let near = keys::nearest(name, keys::all(PROPERTY).map(|key| key.name));
            let hint = near
                .map(|near| format!("; did you mean {near}?"))
                .unwrap_or_default();
            bail!(
                Config,
                "{} is no key of a config's [property] group{hint}",
                quoted(name)
            );
        };
        let raw = Raw::Scalar(text.into());
        let mut value = Value::new(&raw, Path::new(""));
        let applied = (key.apply)(&mut self.config, &mut value);
        applied.map_err(|fault| error!(Config, "{name}: {fault}"))?;
        self.warnings
            .extend(value.warning.map(|warning| format!("{name}: {warning}")));
        self.properties
            .insert(key.successor().unwrap_or(key.name), NO_LINE);
        Ok(())
    }

    /// A warning for each key that does nothing, now that the model has settled `decode`. `asked`
    /// is this file with the properties over it.
    pub fn idle_keys(&self, asked: &Config, decode: &DecodeConfig) -> Vec<String> {
        let mut uses = BTreeMap::new();
        for (name, &line) in &self.properties {
            if let Some(key) = keys::find(PROPERTY, name)
                && let Some(only) = key.only_use()
                && !is_default(key, &self.config)
            {
                uses.insert((line, key.name), only);
            }
        }
        for (name, &line) in self.classes.values().flatten() {
            let only = keys::find(CLASS, name).and_then(Key::only_use);
            uses.insert((line, name), only.unwrap_or(Use::Boxes));
        }
        let idle = uses.iter().filter(|(_, only)| !only.holds(asked, decode));
        let warnings = idle.take(MAX_WARNINGS).map(|(&(line, key), only)| {
            let warning = format!("{key}: has no effect: it is for {}", only.words());
            match line {
                NO_LINE => warning,
                _ => format!("{}:{line}: {warning}", self.name),
            }
        });
        let mut warnings = Vec::from_iter(warnings);
        // In a file, this has been said as it was read.
        let has_filter = self.properties.get("scaling-filter") == Some(&NO_LINE);
        if has_filter && asked.input.sampling == Sampling::HalfPixel {
            warnings.push("scaling-filter: has no effect without sampling=nvinfer".into());
        }
        warnings
    }

    /// Whether the file sets this key for all classes, or for the given one.
    pub fn sets_for_class(&self, class: Option<u32>, key: &str) -> bool {
        let groups = [None, class].into_iter();
        let mut groups = groups.filter_map(|class| self.classes.get(&class));
        groups.any(|lines| lines.contains_key(key))
    }
}

/// Whether the key has the value that it would have without its line.
fn is_default(key: &Key<Config>, config: &Config) -> bool {
    let mut reset = config.clone();
    let default = Raw::Ini(key.default.into());
    let outcome = (key.apply)(&mut reset, &mut Value::new(&default, Path::new("")));
    outcome.is_ok() && reset == *config
}

/// Reads an ini or YAML file over the defaults. Opens no other file.
pub fn load(path: &Path) -> Result<Loaded> {
    load_onto(Config::default(), path)
}

/// Reads a file over other defaults.
pub fn load_onto(base: Config, path: &Path) -> Result<Loaded> {
    let bytes = file::read(path, "config file", MAX_MIB, ErrorKind::Config)?;
    parse(base, &bytes, path)
}

/// Reads `bytes` as the content of `path`, which gives the format and the start of relative paths.
pub fn parse(base: Config, bytes: &[u8], path: &Path) -> Result<Loaded> {
    let name = path.display();
    if bytes.contains(&0) {
        bail!(Config, "the config file '{name}' is not UTF-8 text");
    }
    // Comments may be in any encoding. Values are checked when they are used.
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    let located = |remark: Remark| format!("{name}:{}: {}", remark.line, remark.message);
    let failed = |remark| error!(Config, "{}", located(remark));

    let is_yaml = file::has_suffix(path, &["yml", "yaml"]);
    let parse = if is_yaml { yaml::parse } else { ini::parse };
    let document = parse(text).map_err(failed)?;
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut reader = Reader {
        folder: real.parent().unwrap_or(&real),
        is_yaml,
        warnings: Vec::new(),
        slips: Vec::new(),
    };
    let slips = |reader: &Reader| Vec::from_iter(reader.slips.iter().cloned().map(located));
    let Some(group) = document.group("property") else {
        reader.note_misspelt_groups(&document);
        let fault = lacks_property(&document, is_yaml);
        let error = error!(Config, "the config file '{name}' {fault}");
        return Err(hinted(error, &slips(&reader)));
    };

    let mut config = base;
    let properties = reader.apply(PROPERTY, group, &mut config).map_err(failed)?;
    let classes = reader.classes(&document, &mut config);
    let classes = classes.map_err(|remark| hinted(failed(remark), &slips(&reader)))?;
    reader.note_idle_keys(&config, &properties);
    reader.note_misspelt_groups(&document);

    let slips = slips(&reader);
    let is_full = reader.is_full();
    reader.warnings.sort_by_key(|remark| remark.line);
    let mut warnings: Vec<_> = reader.warnings.into_iter().map(located).collect();
    if is_full {
        warnings.push(format!("{name}: warnings stop after {MAX_WARNINGS}"));
    }
    Ok(Loaded {
        config,
        name: name.to_string(),
        warnings,
        slips,
        properties,
        classes,
    })
}

fn hinted(mut error: Error, slips: &[String]) -> Error {
    if matches!(
        error.kind,
        ErrorKind::Config | ErrorKind::Model | ErrorKind::Library
    ) {
        for slip in slips {
            error.message += &format!(" ({slip})");
        }
    }
    error
}

fn lacks_property(document: &Document, is_yaml: bool) -> &'static str {
    if document.group("primary-gie").is_some() {
        "is an application's config; use the file that its primary-gie group names"
    } else if is_yaml {
        "has no 'property:' group; its suffix says that it is YAML"
    } else {
        "has no [property] group"
    }
}

struct Reader<'a> {
    folder: &'a Path,
    is_yaml: bool,
    warnings: Vec<Remark>,
    slips: Vec<Remark>,
}

impl Reader<'_> {
    fn is_full(&self) -> bool {
        self.warnings.len() >= MAX_WARNINGS
    }

    fn warn(&mut self, line: usize, subject: &str, message: &str) {
        if !self.is_full() {
            let remark = Remark::new(line, format!("{subject}: {message}"));
            self.warnings.push(remark);
        }
    }

    /// A warning that may explain a later error.
    fn note_slip(&mut self, line: usize, subject: &str, message: &str) {
        self.warn(line, subject, message);
        let is_new = self.slips.iter().all(|slip| slip.line != line);
        if is_new && self.slips.len() < MAX_HINTS {
            self.slips
                .push(Remark::new(line, format!("{subject}: {message}")));
        }
    }

    fn apply<T>(&mut self, table: Table<T>, group: &Group, to: &mut T) -> Result<Lines, Remark> {
        let entries = group.entries.iter();
        let last: HashMap<_, _> = entries.map(|entry| (entry.key.as_str(), entry)).collect();
        let mut lines = Lines::new();
        for entry in &group.entries {
            let Some(key) = keys::find(table, &entry.key) else {
                self.note_unknown(table, entry);
                continue;
            };
            let line = entry.line;
            let winner = last[key.name];
            if !std::ptr::eq(winner, entry) {
                if winner.value != entry.value {
                    let message = format!("ignored: line {} sets it again", winner.line);
                    self.warn(line, key.name, &message);
                }
                continue;
            }
            if let Some(successor) = key.successor() {
                if self.is_yaml {
                    let message = format!("ignored in YAML, as by nvinfer; use {successor}");
                    self.warn(line, key.name, &message);
                    continue;
                }
                if group.name == "property" && last.contains_key(successor) {
                    self.warn(line, key.name, &format!("ignored: {successor} is set"));
                    continue;
                }
                lines.insert(successor, line);
            }
            let mut value = Value::new(&entry.value, self.folder);
            (key.apply)(to, &mut value)
                .map_err(|fault| Remark::new(line, format!("{}: {fault}", key.name)))?;
            match value.warning {
                Some(warning) if value.is_slip => self.note_slip(line, key.name, &warning),
                Some(warning) => self.warn(line, key.name, &warning),
                None => {}
            }
            lines.insert(key.name, line);
        }
        Ok(lines)
    }

    fn classes(
        &mut self,
        document: &Document,
        config: &mut Config,
    ) -> Result<BTreeMap<Option<u32>, Lines>, Remark> {
        let decode = &mut config.decode;
        let groups = document.groups.iter();
        let groups = groups.filter(|group| group.name.starts_with(CLASS_PREFIX));
        let mut set = BTreeMap::<_, Lines>::new();
        let finds_boxes = matches!(
            decode.network_type,
            NetworkType::Detector | NetworkType::InstanceSegmentation
        );
        if !finds_boxes && decode.layout.is_none() {
            for group in groups.filter(|group| !group.entries.is_empty()) {
                let message = "ignored: only network types 0 and 3 have class attributes";
                self.warn(group.line, &quoted(&group.name), message);
            }
            return Ok(set);
        }

        let classes = &mut decode.classes;
        if let Some(group) = document.group(ALL_CLASSES) {
            set.insert(None, self.apply(CLASS, group, &mut classes.all)?);
            // Classes that the defaults single out; their warnings would be repeats.
            let warnings = self.warnings.len();
            for attrs in classes.numbered.values_mut() {
                self.apply(CLASS, group, attrs)?;
            }
            self.warnings.truncate(warnings);
        }
        let count = match decode.num_classes {
            0 if decode.layout.is_some() => MAX_CLASSES,
            count => count,
        };
        for group in groups.filter(|group| group.name != ALL_CLASSES) {
            let class = self.class_of(group, count)?;
            let attrs = classes.numbered.entry(class);
            let lines = self.apply(CLASS, group, attrs.or_insert(classes.all.clone()))?;
            set.entry(Some(class)).or_default().extend(lines);
        }
        Ok(set)
    }

    /// As in nvinfer, the number ends at the first character that is no digit.
    fn class_of(&mut self, group: &Group, count: u32) -> Result<u32, Remark> {
        let name = quoted(&group.name);
        let fault = |message: &str| Remark::new(group.line, format!("{name}: {message}"));
        let suffix = group.name[CLASS_PREFIX.len()..].trim();
        let digits = suffix.bytes().take_while(u8::is_ascii_digit).count();
        if digits == 0 {
            return Err(fault("the name must end in 'all' or a class number"));
        }
        let class = suffix[..digits].parse().ok().filter(|&class| class < count);
        let class = class.ok_or_else(|| {
            fault(&format!(
                "the class must be below num-detected-classes, {count}"
            ))
        })?;
        if digits < suffix.len() {
            self.warn(group.line, &name, &format!("is read as class {class}"));
        }
        Ok(class)
    }

    fn note_unknown<T>(&mut self, table: Table<T>, entry: &Entry) {
        if self.is_full() {
            return;
        }
        let name = entry.key.as_str();
        let current = keys::all(table).filter(|key| key.successor().is_none());
        let message = if keys::find(PROPERTY, name).is_some() {
            "ignored: it belongs in the property group".to_owned()
        } else if keys::find(CLASS, name).is_some() {
            "ignored: it belongs in a class-attrs group".to_owned()
        } else if let Some(near) = keys::nearest(name, current.map(|key| key.name)) {
            format!("unknown key, ignored; did you mean {near}?")
        } else {
            return self.warn(entry.line, &quoted(name), "unknown key, ignored");
        };
        self.note_slip(entry.line, &quoted(name), &message);
    }

    /// Other groups belong to other elements, unless they look like a slip.
    fn note_misspelt_groups(&mut self, document: &Document) {
        for group in &document.groups {
            let name = group.name.as_str();
            if name == "property" || name.starts_with(CLASS_PREFIX) || self.is_full() {
                continue;
            }
            if let Some(near) = keys::nearest(name, ["property", ALL_CLASSES].into_iter()) {
                let near = near.replace("-all", "-all or class-attrs-N");
                let message = format!("unknown group, ignored; did you mean {near}?");
                self.note_slip(group.line, &quoted(name), &message);
            } else if keys::find(PROPERTY, name).is_some() || keys::find(CLASS, name).is_some() {
                let message = "ignored: this key stands outside its group";
                self.note_slip(group.line, &quoted(name), message);
            }
        }
    }

    /// Keys that another key leaves without effect.
    fn note_idle_keys(&mut self, config: &Config, lines: &Lines) {
        let mut idle = |key: &str, reason: &str| {
            if let Some(&line) = lines.get(key) {
                self.warn(line, key, &format!("has no effect {reason}"));
            }
        };
        let input = &config.input;
        if config.engine.custom_lib.is_none() {
            for key in lines.keys().filter(|key| key.ends_with("-func-name")) {
                idle(key, "without custom-lib-path");
            }
        }
        // With a decoder, the model's metadata may still turn the padding on.
        if !input.maintain_aspect_ratio && config.decode.layout.is_none() {
            if input.symmetric_padding {
                idle("symmetric-padding", "without maintain-aspect-ratio");
            }
            if input.fills_height {
                idle("fill-height", "without maintain-aspect-ratio");
            }
            if input.pad_value != 0 {
                idle("pad-value", "without maintain-aspect-ratio");
            }
        }
        if input.sampling == Sampling::HalfPixel {
            idle("scaling-filter", "without sampling=nvinfer");
        }
        if input.scale <= 0.0 {
            idle("offsets", "unless net-scale-factor is above 0");
        } else if input.mean_file.is_some() {
            idle("offsets", "beside mean-file");
        }
    }
}
