//! Runs the pages' commands, as a reader would type them.

use std::process::Command;

use super::page::{Block, Page, pages};
use super::stand_ins::{StandIns, Workplace};
use crate::support::shell::output;

fn run(block: &Block, place: &Workplace) -> Result<(), String> {
    let outcome = place.bash(&block.text).output().unwrap();
    let printed = String::from_utf8_lossy(&outcome.stdout);
    let complaints = String::from_utf8_lossy(&outcome.stderr);
    let script = &block.text;
    if !outcome.status.success() {
        return Err(format!("{script}{}\n{printed}{complaints}", outcome.status));
    }
    // A probe's exception does not change the program's status.
    if complaints.contains("Traceback") {
        return Err(format!("{script}{complaints}"));
    }
    if script.contains(".py") && printed.is_empty() {
        return Err(format!("{script}printed nothing"));
    }
    Ok(())
}

/// Returns how many blocks it ran.
fn follow(page: &Page, place: &Workplace) -> Result<usize, String> {
    let mut count = 0;
    for block in &page.blocks {
        if let Some(name) = block.file_name() {
            place.write(name, &block.text);
        }
        if block.is_shell() && !block.is_exempt() {
            run(block, place)?;
            count += 1;
        }
    }
    // The stand-ins find something in every picture.
    for (file, lines) in place.texts(".jsonl") {
        if !lines.contains(r#""label":""#) {
            return Err(format!("{file} has no result: {lines}"));
        }
    }
    Ok(count)
}

#[test]
fn each_pages_commands_work_in_order() {
    let stand_ins = StandIns::new();
    let mut count = 0;
    let mut failures = Vec::new();
    for page in pages() {
        match follow(&page, &stand_ins.copy(page.name())) {
            Ok(blocks) => count += blocks,
            Err(failure) => failures.push(format!("In {}:\n{failure}", page.name())),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(count >= 30, "only {count} blocks were run");
}

#[test]
fn the_others_are_valid_shell() {
    let blocks = pages().into_iter().flat_map(|page| page.blocks);
    for block in blocks.filter(|block| block.is_shell() && block.is_exempt()) {
        output(Command::new("bash").args(["-n", "-c", &block.text]));
    }
}

#[test]
fn no_command_hides_under_another_language() {
    for page in pages() {
        for block in &page.blocks {
            let is_hidden = ["bash", "shell", "console"].contains(&&*block.language);
            assert!(!is_hidden, "{}: write sh for {}", page.name(), block.text);
        }
    }
}
