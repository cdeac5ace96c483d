//! GKeyFile's syntax, read by GKeyFile. It keeps no line numbers, so it gets one line at a time.

use glib::{KeyFile, KeyFileFlags};

use super::document::{Document, Entry, Raw, Remark, quoted};

const GROUP: &str = "g";
const KEY: &str = "k";

pub fn parse(text: &str) -> Result<Document, Remark> {
    let mut document = Document::default();
    let mut group = None;
    let lines = text.lines().flat_map(|line| line.split('\r'));
    for (line, content) in (1..).zip(lines) {
        let content = content.trim_ascii();
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        let fault = |what| Remark::new(line, format!("{} {what}", quoted(content)));
        if content.starts_with('[') {
            let name = header(content).ok_or_else(|| fault("is not a valid [group] line"))?;
            group = Some(document.open(&name, line));
            continue;
        }
        let (key, value) =
            pair(content).ok_or_else(|| fault("is not key=value, a [group] or a # comment"))?;
        let group = group.ok_or_else(|| fault("stands before any group, such as [property]"))?;
        let value = Raw::Ini(value);
        let entry = Entry { line, key, value };
        document.groups[group].entries.push(entry);
    }
    Ok(document)
}

fn load(text: &str) -> Option<KeyFile> {
    let file = KeyFile::new();
    file.load_from_data(text, KeyFileFlags::KEEP_TRANSLATIONS)
        .ok()?;
    Some(file)
}

fn header(line: &str) -> Option<String> {
    let (name, rest) = line.split_at(line.find(']')? + 1);
    let rest = rest.trim_ascii();
    if !rest.is_empty() && !rest.starts_with('#') {
        return None;
    }
    load(name)?.start_group().map(String::from)
}

fn pair(line: &str) -> Option<(String, String)> {
    let file = load(&format!("[{GROUP}]\n{line}"))?;
    let key = file.keys(GROUP).ok()?.first()?.to_string();
    let value = file.value(GROUP, &key).ok()?;
    Some((key, value.into()))
}

fn holding(raw: &str) -> Result<KeyFile, String> {
    // GLib's releases differ in what they make of a bad escape.
    let mut characters = raw.chars();
    while characters.any(|character| character == '\\') {
        if !matches!(characters.next(), Some('s' | 'n' | 't' | 'r' | '\\' | ';')) {
            let raw = quoted(raw);
            return Err(format!("{raw} has a stray backslash; write it twice"));
        }
    }
    let file = KeyFile::new();
    file.set_value(GROUP, KEY, raw);
    Ok(file)
}

/// A value with its escapes replaced.
pub fn string(raw: &str) -> Result<String, String> {
    let text = holding(raw)?.string(GROUP, KEY);
    text.map(String::from).map_err(|error| error.to_string())
}

/// A value split at `;`, with its escapes replaced.
pub fn string_list(raw: &str) -> Result<Vec<String>, String> {
    let list = holding(raw)?.string_list(GROUP, KEY);
    let list = list.map_err(|error| error.to_string())?;
    Ok(list.iter().map(ToString::to_string).collect())
}
