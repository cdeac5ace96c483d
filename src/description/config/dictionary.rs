//! The label file of a reader of text. Here a space or a `;` is a character like any other.

use std::path::Path;

use super::labels::{MAX_LABELS, read_text};
use crate::values::error::{Result, bail};

/// A character on each line, or all of them on the only line.
pub fn read_dictionary(path: &Path) -> Result<Vec<String>> {
    read_text(path, parse)
}

fn parse(text: &str) -> Result<Vec<String>> {
    let lines = text.split(['\r', '\n']).filter(|line| !line.is_empty());
    if text.len() > 4 * MAX_LABELS {
        bail!(Model, "it is too long for a dictionary");
    }
    // Editors leave spaces at the ends of lines, but one alone is a character.
    let trimmed = |line: &str| match line.trim_end_matches([' ', '\t']) {
        "" => " ".to_owned(),
        character => character.to_owned(),
    };
    Ok(match lines.collect::<Vec<_>>()[..] {
        [] => bail!(Model, "it has no characters"),
        [only] => only.chars().map(String::from).collect(),
        ref several => several.iter().copied().map(trimmed).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_save_it_gives_the_same_characters() {
        for text in [
            "a\n;\n \né\n",
            "a\r\n;\r\n \r\né",
            "a \n;\n  \né\n\n",
            "a; é\n",
        ] {
            assert_eq!(parse(text).unwrap(), ["a", ";", " ", "é"], "{text:?}");
        }
    }
}
