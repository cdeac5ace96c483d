//! Small files under the names that the manual uses, and a shell that finds this build.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::folder::{Folder, in_repository};
use crate::support::shell::output;

/// `$1` is the repository. Configs are copied, since their paths start from where a link leads.
const FILL: &str = r#"
    cp -r "$1"/tests/data/manual/* "$1"/{plugin-config,gst-launch-examples,examples} .
    source='videotestsrc num-buffers=3 ! video/x-raw,format=I420,width=160,height=120'
    gst-launch-1.0 -q $source ! x264enc ! mp4mux ! filesink location=street.mp4
    gst-launch-1.0 -q $source ! videoconvert ! pngenc snapshot=true ! filesink location=picture
    mkdir out/pictures
    for name in astronaut camera chelsea coffee; do cp picture "out/pictures/$name.png"; done
    rm picture
"#;

/// A script that takes longer has hung.
const PATIENCE: &str = "120s";

pub struct StandIns(Folder);

impl StandIns {
    pub fn new() -> Self {
        let stand_ins = Self(Folder::empty().with_plugin());
        std::fs::create_dir(stand_ins.0.path("files")).unwrap();
        let mut fill = stand_ins.bash("files", FILL);
        output(fill.arg("fill").arg(in_repository("")));
        stand_ins
    }

    /// A fresh copy of the files, in the subfolder `name`.
    pub fn copy(&self, name: &str) -> Workplace<'_> {
        output(self.bash("", r#"cp -r files "$1""#).args(["copy", name]));
        Workplace {
            stand_ins: self,
            name: name.into(),
        }
    }

    fn bash(&self, subfolder: &str, script: &str) -> Command {
        let mut command = self.0.command("timeout");
        command
            .args(["--kill-after=5s", PATIENCE])
            .args(["bash", "-euo", "pipefail", "-c", script])
            .current_dir(self.0.path(subfolder))
            .env("PATH", path_with_the_command())
            .env("XDG_CACHE_HOME", self.0.path("cache"))
            .env("G_DEBUG", "fatal-criticals")
            .stdin(Stdio::null());
        command
    }
}

fn path_with_the_command() -> OsString {
    let command = Path::new(env!("CARGO_BIN_EXE_rsinfer"));
    let mut path = OsString::from(command.parent().unwrap());
    path.push(":");
    path.push(std::env::var_os("PATH").unwrap());
    path
}

/// Where one reader works.
pub struct Workplace<'a> {
    stand_ins: &'a StandIns,
    name: String,
}

impl Workplace<'_> {
    /// It stops at the first command that fails.
    pub fn bash(&self, script: &str) -> Command {
        self.stand_ins.bash(&self.name, script)
    }

    pub fn write(&self, file: &str, text: &str) {
        let folder = &self.stand_ins.0;
        folder.write(&format!("{}/{file}", self.name), text);
    }

    /// The name and the text of each file whose name ends in `suffix`.
    pub fn texts(&self, suffix: &str) -> Vec<(String, String)> {
        let folder = &self.stand_ins.0;
        let mut files = folder.list(&self.name);
        files.retain(|file| file.ends_with(suffix));
        let with_text = |file: String| {
            let bytes = folder.read(&format!("{}/{file}", self.name));
            (file, String::from_utf8(bytes).unwrap())
        };
        files.into_iter().map(with_text).collect()
    }
}
