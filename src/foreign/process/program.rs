//! Finds the `rsinfer` command that belongs to this plugin.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::foreign::library;

/// Names the command, where it is not installed with the plugin.
const OVERRIDE: &str = "RSINFER_WORKER";
const NAME: &str = "rsinfer";

static IS_COMMAND: AtomicBool = AtomicBool::new(false);

pub fn this_is_the_command() {
    IS_COMMAND.store(true, Ordering::Relaxed);
}

/// A bare name is left to `PATH`.
pub fn worker_program() -> PathBuf {
    if let Some(named) = std::env::var_os(OVERRIDE).filter(|named| !named.is_empty()) {
        return named.into();
    }
    let Some(own) = library::own_file() else {
        return NAME.into();
    };
    if IS_COMMAND.load(Ordering::Relaxed) {
        return own;
    }
    let found = candidates(&own).into_iter().find(|path| path.is_file());
    found.unwrap_or_else(|| NAME.into())
}

/// Only folders of the same build or installation: others, such as `/tmp`, may be anybody's.
fn candidates(own: &Path) -> Vec<PathBuf> {
    let mut found = vec![own.with_file_name(NAME)];
    for (depth, folder) in own.ancestors().skip(1).take(4).enumerate() {
        match folder.file_name().and_then(|name| name.to_str()) {
            Some("deps" | "examples") if depth == 0 => found.push(folder.with_file_name(NAME)),
            Some("lib" | "lib64") => found.push(folder.with_file_name("bin").join(NAME)),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_is_looked_for_in_the_same_installation_only() {
        for (own, last) in [
            (
                "/usr/lib/x86_64-linux-gnu/gstreamer-1.0/a.so",
                "/usr/bin/rsinfer",
            ),
            ("/opt/v/lib/gstreamer-1.0/a.so", "/opt/v/bin/rsinfer"),
            ("/src/target/debug/deps/a.so", "/src/target/debug/rsinfer"),
            ("/tmp/plugins/a.so", "/tmp/plugins/rsinfer"),
        ] {
            assert_eq!(candidates(own.as_ref()).pop(), Some(last.into()));
        }
    }
}
