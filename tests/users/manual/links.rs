//! Links, anchors, and the paths and Make targets that the pages name.

use std::process::Command;

use super::page::{Page, pages};
use crate::support::folder::in_repository;

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
    let kept: String = heading.chars().filter(is_kept).collect();
    kept.to_lowercase().replace(' ', "-")
}

fn resolves(page: &Page, link: &str) -> bool {
    let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() {
        page.path.clone()
    } else {
        page.path.parent().unwrap().join(file)
    };
    if fragment.is_empty() || !target.exists() {
        return target.exists();
    }
    let headings = Page::read(target).headings;
    headings.iter().any(|heading| anchor(heading) == fragment)
}

#[test]
fn links_and_anchors_resolve() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in &page.links {
            if !link.starts_with("https://") && !resolves(&page, link) {
                broken.push(format!("{}: {link}", page.name()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_every_page() {
    let readme = Page::read(in_repository("README.md"));
    let linked: Vec<_> = readme.links.iter().map(in_repository).collect();
    for page in pages() {
        let is_linked = page.path == readme.path || linked.contains(&page.path);
        assert!(is_linked, "{}", page.name());
    }
}

#[test]
fn the_repositorys_files_that_it_names_exist() {
    const FOLDERS: [&str; 7] = [
        "src/",
        "tests/",
        "scripts/",
        "tools/",
        "examples/",
        "plugin-config/",
        "gst-launch-examples/",
    ];
    let mut missing = Vec::new();
    for page in pages() {
        for span in &page.spans {
            let is_ours = FOLDERS.iter().any(|folder| span.starts_with(folder));
            let is_path = is_ours && !span.contains([' ', '*']);
            if is_path && !in_repository(span).exists() {
                missing.push(format!("{}: {span}", page.name()));
            }
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

/// The words after `make` in a line of shell, apart from variables.
fn make_targets(line: &str) -> Vec<&str> {
    let words = line.split_whitespace().take_while(|word| *word != "#");
    let arguments = words.skip_while(|word| *word != "make").skip(1);
    arguments.take_while(|word| !word.contains('=')).collect()
}

#[test]
fn the_make_targets_that_it_names_exist() {
    for page in pages() {
        let blocks = page.blocks.iter().filter(|block| block.is_shell());
        let lines = blocks.flat_map(|block| block.text.lines());
        let lines = lines.chain(page.spans.iter().map(String::as_str));
        for target in lines.flat_map(make_targets) {
            let mut make = Command::new("make");
            make.current_dir(in_repository(""));
            let dry_run = make.args(["--dry-run", target]).output().unwrap();
            assert!(dry_run.status.success(), "{}: make {target}", page.name());
        }
    }
}
