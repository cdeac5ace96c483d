//! `RSINFER_REPLACE_NVINFER=1`: the element under the name `nvinfer` too.
//!
//! GStreamer's registry holds one factory for each name, the last one added, and caches that
//! between processes. Plugins are scanned in a helper process, and only when they seem to have
//! changed. So taking the name means being scanned at the right times and having the last word;
//! and giving it back means standing in for a plugin that the cache now believes to be empty.

mod alias;
mod cache;

use std::path::{Path, PathBuf};

use gst::PluginDependencyFlags as Flags;
use gst::prelude::*;

use crate::foreign::library::{Library, loaded_files};
use crate::values::error::{Result, bail};
use crate::values::log::CAT;
use alias::Alias;
use cache::RegistryCache;

const VARIABLE: &str = "RSINFER_REPLACE_NVINFER";
const NAME: &str = "nvinfer";

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    follow_variable(plugin);
    let is_wanted = std::env::var_os(VARIABLE).is_some_and(|value| value == "1");
    // A plugin that is linked into a program never enters the cache.
    if plugin.filename().is_some() {
        let holder = gst::Registry::get().lookup_feature(NAME);
        let rival = holder.and_then(|holder| rival(&holder, plugin));
        if is_wanted {
            follow_other_plugins(plugin);
            let original = rival.and_then(|rival| rival.filename());
            let original = original.or_else(|| {
                let cache = RegistryCache::read()?;
                cache.noted().or_else(|| cache.provider_of(NAME))
            });
            if let Some(file) = &original {
                cache::note(plugin, file);
            }
        } else if rival.is_none() {
            give_back(plugin);
        }
    }
    if is_wanted {
        gst::debug!(CAT, "{VARIABLE} is set, so rsinfer is also {NAME}");
        take_name(plugin)?;
        keep_name(plugin);
    }
    Ok(())
}

/// The plugin that `feature` is from, unless that is ours.
fn rival(feature: &gst::PluginFeature, ours: &gst::Plugin) -> Option<gst::Plugin> {
    let plugin = feature.plugin();
    plugin.filter(|plugin| plugin.plugin_name() != ours.plugin_name())
}

/// Has `plugin` scanned again whenever the variable changes.
fn follow_variable(plugin: &gst::Plugin) {
    plugin.add_dependency(&[VARIABLE], &[], &[], Flags::empty());
}

/// Has ours scanned along with any plugin that is new or changed, as that may take the name.
fn follow_other_plugins(plugin: &gst::Plugin) {
    let variables = [
        "GST_PLUGIN_PATH",
        "GST_PLUGIN_PATH_1_0",
        "GST_PLUGIN_SYSTEM_PATH",
        "GST_PLUGIN_SYSTEM_PATH_1_0",
    ];
    let is_core = |file: &PathBuf| file.ends_with("libgstreamer-1.0.so.0");
    let core = loaded_files().into_iter().find(is_core);
    let system = core.map(|core| core.with_file_name("gstreamer-1.0"));
    let own = glib::user_data_dir().join("gstreamer-1.0/plugins");
    let folders = system.iter().chain([&own]);
    let folders: Vec<_> = folders.filter_map(|folder| folder.to_str()).collect();
    let flags = Flags::RECURSE | Flags::FILE_NAME_IS_SUFFIX;
    plugin.add_dependency(&variables, &folders, &[".so"], flags);
}

fn take_name(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), NAME, gst::Rank::NONE, Alias::static_type())
}

/// Takes the name back from any plugin that this process loads later.
fn keep_name(plugin: &gst::Plugin) {
    let ours = plugin.clone();
    gst::Registry::get().connect_feature_added(move |_, feature| {
        if feature.name() == NAME
            && let Some(rival) = rival(feature, &ours)
        {
            follow_variable(&rival);
            keep_alive(feature);
            if let Err(cause) = take_name(&ours) {
                gst::error!(CAT, "{NAME} stays the original: {cause}");
            }
        }
    });
}

/// An element's class points to its factory without a reference, even once the registry has none.
fn keep_alive(feature: &gst::PluginFeature) {
    std::mem::forget(feature.clone());
}

/// Offers the element of the plugin that lost the name, until GStreamer has scanned it again.
///
/// The process that scans us writes the cache afterwards, with the note. The first one that then
/// loads us removes it for good, and the next one finds every plugin afresh.
fn give_back(plugin: &gst::Plugin) {
    let cache = RegistryCache::read();
    let original = cache::noted_on(plugin).or_else(|| cache.as_ref()?.noted());
    let Some(original) = original else { return };
    if let Some(cache) = &cache {
        cache.remove();
    }
    gst::debug!(CAT, "{NAME} goes back to {}", original.display());
    let registry = gst::Registry::get();
    let features = || Vec::from_iter(registry.features_filtered(|_| true, false));
    let before = features();
    match adopt(plugin, &original) {
        Ok(()) => cache::note(plugin, &original),
        Err(cause) => gst::warning!(CAT, "the original {NAME} cannot be offered: {cause}"),
    }
    // Its other features were never lost, and stay its own.
    let mut extras = features();
    extras.retain(|feature| feature.name() != NAME && !before.contains(feature));
    for extra in extras {
        registry.remove_feature(&extra);
        if let Some(own) = before.iter().find(|own| own.name() == extra.name()) {
            _ = registry.add_feature(own);
        }
        keep_alive(&extra);
    }
}

/// Lets another plugin register its elements as ours. `gst_plugin_load_file` would deadlock here.
fn adopt(plugin: &gst::Plugin, file: &Path) -> Result<()> {
    type Description = *const gst::ffi::GstPluginDesc;
    let library = Library::open(file)?;
    let stem = file.file_name().unwrap_or_default().to_string_lossy();
    let stem = stem.split('.').next().unwrap_or_default().replace('-', "_");
    let prefixes = ["libgst", "lib", "gst"].into_iter();
    let mut names = prefixes.filter_map(|prefix| stem.strip_prefix(prefix));
    let getter = format!("gst_plugin_{}_get_desc", names.next().unwrap_or(&stem));
    // SAFETY: these are the two ways in which GStreamer itself finds a plugin's description.
    let succeeded = unsafe {
        let description = match library.symbol::<unsafe extern "C" fn() -> Description>(&getter) {
            Ok(get) => get(),
            Err(_) => library.symbol::<Description>("gst_plugin_desc")?,
        };
        let init = description.as_ref().and_then(|found| found.plugin_init);
        init.is_some_and(|init| init(plugin.as_ptr()) != 0)
    };
    if !succeeded {
        bail!(Library, "{} does not initialise", file.display());
    }
    Ok(())
}
