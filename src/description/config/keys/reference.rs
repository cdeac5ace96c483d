//! The manual's tables of keys. A test holds `docs/configuration.md` to them.

use std::fmt::Write;

use super::{CLASS, Key, PROPERTY, Table, Trait};

/// Every key, as the Markdown tables of `docs/configuration.md`.
pub fn reference() -> String {
    let mut page = String::new();
    describe(PROPERTY, &mut page);
    describe(CLASS, &mut page);
    page
}

fn describe<T>(table: Table<T>, page: &mut String) {
    for section in table {
        let _ = writeln!(page, "### {}\n", section.title);
        page.push_str("| Key | Takes | Default | Meaning |\n|---|---|---|---|\n");
        for key in section.keys {
            let mark = |item, sign| if key.traits.contains(&item) { sign } else { "" };
            let (ours, model) = (mark(Trait::Ours, " +"), mark(Trait::Model, " M"));
            let Key {
                name,
                takes,
                default,
                meaning,
                ..
            } = key;
            let _ = writeln!(
                page,
                "| `{name}`{ours}{model} | {takes} | {default} | {meaning} |"
            );
        }
        page.push('\n');
    }
}
