//! `RSINFER_REPLACE_NVINFER`, with GStreamer's own tools, scanner and registry cache.

use std::process::Command;

use crate::support::folder::{Folder, in_repository};
use crate::support::shell::output;

/// Where the other plugin is, which decides when it is scanned.
const PLACES: [&str; 2] = ["before", "after"];

#[derive(Debug, PartialEq)]
enum Nvinfer {
    Ours,
    Original,
    Absent,
}
use Nvinfer::*;

struct Machine {
    folder: Folder,
    has_scanner: bool,
}

/// Runs `test` with each place for the other plugin, with and without the scanning process.
fn on_each_machine(test: impl Fn(&Machine, &str)) {
    for (has_scanner, place) in [true, false]
        .into_iter()
        .flat_map(|has| PLACES.map(|p| (has, p)))
    {
        println!("scanner: {has_scanner}; the other plugin comes {place} ours");
        test(&Machine::new(has_scanner), place);
    }
}

impl Machine {
    fn new(has_scanner: bool) -> Self {
        let folder = Folder::new().with_plugin();
        Self {
            folder,
            has_scanner,
        }
    }

    fn install_original(&self, place: &str) {
        let flags =
            output(Command::new("pkg-config").args(["--cflags", "--libs", "gstreamer-1.0"]));
        let file = self
            .folder
            .write(&format!("{place}/deepstream/libnvdsgst_infer.so"), "");
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-o", &file]);
        compiler.arg(in_repository("tests/libraries/other_nvinfer.c"));
        output(compiler.args(flags.split_whitespace()));
    }

    /// It sees no stock plugins, which take long to scan.
    fn command(&self, program: &str, value: Option<&str>) -> Command {
        let path = ["before", "plugins", "after"].map(|name| self.folder.path(name));
        let mut command = self.folder.command(program);
        command
            .env("GST_PLUGIN_PATH", path.join(":"))
            .env("GST_PLUGIN_SYSTEM_PATH", "")
            .env(
                "GST_REGISTRY_FORK",
                if self.has_scanner { "yes" } else { "no" },
            )
            .env("G_DEBUG", "fatal-warnings")
            .envs(value.map(|value| ("RSINFER_REPLACE_NVINFER", value)));
        command
    }

    fn inspect(&self, value: Option<&str>) -> Nvinfer {
        let mut inspect = self.command("gst-inspect-1.0", value);
        let result = inspect.arg("nvinfer").output().unwrap();
        let text = [result.stdout, result.stderr].concat();
        match String::from_utf8_lossy(&text) {
            text if text.contains("config-file-path") && result.status.success() => Ours,
            text if text.contains("The original nvinfer") && result.status.success() => Original,
            text if text.contains("No such element or plugin") => Absent,
            text => panic!("{}: {text}", result.status),
        }
    }

    /// Asks the registry alone, which loads no plugin.
    fn has(&self, element: &str, value: Option<&str>) -> bool {
        let mut inspect = self.command("gst-inspect-1.0", value);
        inspect
            .args(["--exists", "--atleast-version=0.1", element])
            .status()
            .unwrap()
            .success()
    }
}

const ON: Option<&str> = Some("1");

#[test]
fn the_name_exists_only_while_the_variable_is_1() {
    let machine = Machine::new(true);
    for value in [None, ON, ON, None, ON, Some("0"), Some("")] {
        let expected = if value == ON { Ours } else { Absent };
        assert_eq!(machine.inspect(value), expected, "{value:?}");
        assert!(machine.has("rsinfer", value));
    }
}

#[test]
fn the_name_changes_hands_from_a_cold_cache_and_from_a_warm_one() {
    for first in [ON, None] {
        on_each_machine(|machine, place| {
            machine.install_original(place);
            let values = [first, ON, ON, None, None, None, ON, None, ON, ON, None];
            for (step, value) in values.into_iter().enumerate() {
                let expected = if value == ON { Ours } else { Original };
                assert_eq!(machine.inspect(value), expected, "{step} after {first:?}");
                assert!(machine.has("nvsibling", value));
            }
        });
    }
}

#[test]
fn the_original_returns_even_if_no_process_loaded_a_plugin_in_between() {
    on_each_machine(|machine, place| {
        machine.install_original(place);
        for value in [None, ON, None, ON, None, None] {
            assert!(machine.has("nvinfer", value));
        }
        assert_eq!(machine.inspect(None), Original);
        let details = output(machine.command("gst-inspect-1.0", None).arg("nvinfer"));
        assert!(details.contains("libnvdsgst_infer.so"), "{details}");
    });
}

#[test]
fn an_original_that_is_installed_later_does_not_win() {
    on_each_machine(|machine, place| {
        assert_eq!(machine.inspect(ON), Ours);
        machine.install_original(place);
        assert_eq!(machine.inspect(ON), Ours);
        assert_eq!(machine.inspect(ON), Ours);
        assert_eq!(machine.inspect(None), Original);
    });
}

#[test]
fn an_original_that_was_removed_meanwhile_stays_away() {
    on_each_machine(|machine, place| {
        machine.install_original(place);
        assert_eq!(machine.inspect(None), Original);
        assert_eq!(machine.inspect(ON), Ours);
        std::fs::remove_dir_all(machine.folder.path(place)).unwrap();
        assert_eq!(machine.inspect(None), Absent);
        assert!(machine.has("rsinfer", None));
    });
}

#[test]
fn an_unmodified_pipeline_gets_results_after_loading_the_original_plugin() {
    let machine = Machine::new(true);
    machine.install_original("after");
    let config = machine.folder.config(
        "config.txt",
        &["onnx-file=spots.onnx labelfile-path=spot-labels.txt decoder=rows backend=cpu net-scale-factor=0.0039"],
    );
    let mut launch = machine.command("gst-launch-1.0", ON);
    launch.env_remove("GST_PLUGIN_SYSTEM_PATH");
    // The overlay loads our plugin; then the sibling loads the other, which registers `nvinfer` anew.
    let pipeline = "-q videotestsrc pattern=red num-buffers=1 ! video/x-raw,format=RGB \
                    ! rsinferoverlay name=ours nvsibling ours. ! nvinfer results-file=/dev/stdout";
    launch.args(pipeline.split_whitespace());
    let results = output(launch.args([&format!("config-file-path={config}"), "!", "fakesink"]));
    assert!(results.contains(r#""label":"red""#), "{results}");
}

#[test]
fn an_element_is_named_after_the_factory_that_made_it() {
    let machine = Machine::new(false);
    let config = machine.folder.config(
        "config.txt",
        &["onnx-file=spots.onnx decoder=rows backend=cpu net-scale-factor=0.0039"],
    );
    let config = format!("config-file-path={config}");
    let mut launch = machine.command("gst-launch-1.0", ON);
    launch.env_remove("GST_PLUGIN_SYSTEM_PATH");
    launch.args([
        "-v",
        "videotestsrc",
        "num-buffers=1",
        "!",
        "rsinfer",
        &config,
    ]);
    let log = output(launch.args(["!", "nvinfer", &config, "!", "fakesink"]));
    assert!(
        log.contains(":rsinfer0.") && log.contains(":nvinfer0."),
        "{log}"
    );
}
