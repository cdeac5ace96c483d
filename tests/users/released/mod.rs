//! What the manual of release 0.1.0 shows keeps working. `tests/data/released` lists it.

mod element;
mod keys;
mod results;

use std::path::PathBuf;

use crate::manual::stand_ins::StandIns;
use crate::support::folder::in_repository;
use crate::support::shell::output;

fn released(file: &str) -> PathBuf {
    in_repository("tests/data/released").join(file)
}

/// The cells of each line of a table.
fn rows<const CELLS: usize>(file: &str) -> Vec<[String; CELLS]> {
    let text = std::fs::read_to_string(released(file)).unwrap();
    let cells = |line: &str| {
        let cells: Vec<_> = line.split('|').map(|cell| cell.trim().into()).collect();
        <[String; CELLS]>::try_from(cells).unwrap()
    };
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    let rows: Vec<_> = lines.map(cells).collect();
    assert!(!rows.is_empty(), "{file}");
    rows
}

#[test]
fn its_commands_and_its_python_lines_run() {
    let stand_ins = StandIns::new();
    let place = stand_ins.copy("released");
    output(place.bash(r#"bash "$0""#).arg(released("commands.sh")));

    let mut python = place.bash(r#"/usr/bin/python3 "$0""#);
    let printed = output(python.arg(released("lines.py")));
    assert_eq!(printed, "person 28.0 32.0\n");
}
