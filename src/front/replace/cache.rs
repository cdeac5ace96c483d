//! GStreamer's registry cache, which the scanning process does not load.
//!
//! Only its strings are read. A plugin's record has its file and its cache data, and is followed by
//! the type and name of each of its features.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::foreign::file;

const MAX_MIB: u64 = 1024;
/// The name of our plugin's cache data, which says whose `nvinfer` was displaced.
const NOTE: &str = "rsinfer-displaced";

pub fn note(plugin: &gst::Plugin, original: &Path) {
    let note = gst::Structure::builder(NOTE).field("file", original.to_str());
    plugin.set_cache_data(note.build());
}

pub fn noted_on(plugin: &gst::Plugin) -> Option<PathBuf> {
    file_in(plugin.cache_data()?)
}

fn file_in(note: &gst::StructureRef) -> Option<PathBuf> {
    note.get::<&str>("file").ok().map(PathBuf::from)
}

pub struct RegistryCache {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl RegistryCache {
    pub fn read() -> Option<Self> {
        let named = ["GST_REGISTRY_1_0", "GST_REGISTRY"].into_iter();
        let named = named.filter_map(std::env::var_os).map(PathBuf::from).next();
        let path = named.unwrap_or_else(|| {
            let name = format!("gstreamer-1.0/registry.{}.bin", std::env::consts::ARCH);
            glib::user_cache_dir().join(name)
        });
        let bytes = file::read(&path, MAX_MIB).ok()?;
        Some(Self { path, bytes })
    }

    fn strings(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.split(|&byte| byte == 0)
    }

    /// The file in our plugin's note.
    pub fn noted(&self) -> Option<PathBuf> {
        let mut strings = self.strings();
        let note = strings.find(|text| text.starts_with(NOTE.as_bytes()))?;
        let note: gst::Structure = str::from_utf8(note).ok()?.parse().ok()?;
        file_in(&note)
    }

    /// The file of the plugin that has this element, unless that is ours.
    pub fn provider_of(&self, element: &str) -> Option<PathBuf> {
        let mut plugin = None;
        let mut previous: &[u8] = &[];
        for text in self.strings() {
            if previous.ends_with(b"GstElementFactory") && text == element.as_bytes() {
                return plugin.filter(|file: &PathBuf| !file.ends_with("libgstrsinfer.so"));
            }
            if text.ends_with(b".so") && text.contains(&b'/') {
                plugin = Some(OsStr::from_bytes(text).into());
            }
            previous = text;
        }
        None
    }

    /// Removes the file if it has our note. GStreamer makes a new one.
    pub fn remove(&self) {
        if self.noted().is_some() {
            _ = std::fs::remove_file(&self.path);
        }
    }
}
