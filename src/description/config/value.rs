//! Gives a raw value the type that its key asks for.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::document::{Raw, quoted};
use super::ini;
use crate::values::error::{Result, error};

/// The error says what is wrong with a value. The caller adds the line and key.
pub type Parsed<T> = Result<T, String>;

const INT_MAX: u32 = i32::MAX as u32;

pub struct Value<'a> {
    raw: &'a Raw,
    /// Where relative paths start.
    folder: &'a Path,
    /// The first thing worth a warning.
    pub warning: Option<String>,
    /// Whether the value is probably not what was meant.
    pub is_slip: bool,
}

impl<'a> Value<'a> {
    pub fn new(raw: &'a Raw, folder: &'a Path) -> Self {
        Self {
            raw,
            folder,
            warning: None,
            is_slip: false,
        }
    }

    pub fn warn(&mut self, message: impl Into<String>) {
        self.warning.get_or_insert_with(|| message.into());
    }

    /// One value that cannot hold a `#`, without any comment after it.
    pub fn word(&self) -> Parsed<&'a str> {
        match self.raw {
            Raw::Ini(text) | Raw::Scalar(text) => match uncommented(text) {
                "" => Err("has no value".into()),
                word => Ok(word),
            },
            _ => Err("takes a single value".into()),
        }
    }

    fn words(&self) -> Parsed<Vec<&'a str>> {
        match self.raw {
            Raw::Ini(text) | Raw::Scalar(text) => {
                let words = uncommented(text).split_terminator(';');
                Ok(words.map(str::trim).collect())
            }
            Raw::List(items) => Ok(items.iter().map(|item| item.trim()).collect()),
            Raw::Nested => Err("takes a list of plain values".into()),
        }
    }

    /// As in GKeyFile, an integer ends at white space.
    fn integer_from(&mut self, word: &str) -> Parsed<i32> {
        let (digits, rest) = word.split_once([' ', '\t']).unwrap_or((word, ""));
        let number = digits
            .parse()
            .map_err(|_| format!("{} is not a 32-bit whole number", quoted(word)))?;
        if !rest.is_empty() {
            self.warn(format!("{} is read as {number}", quoted(word)));
        }
        Ok(number)
    }

    pub fn integer(&mut self) -> Parsed<i32> {
        self.integer_from(self.word()?)
    }

    pub fn integers(&mut self) -> Parsed<Vec<i32>> {
        let words = self.words()?.into_iter();
        words.map(|word| self.integer_from(word)).collect()
    }

    pub fn within(&mut self, range: RangeInclusive<u32>) -> Parsed<u32> {
        within(self.integer()?, range)
    }

    pub fn count(&mut self) -> Parsed<u32> {
        self.within(0..=INT_MAX)
    }

    /// Exactly `N` counts, whose meaning `shape` spells out.
    pub fn counts<const N: usize>(&mut self, shape: &str) -> Parsed<[u32; N]> {
        let numbers = self.integers()?.into_iter();
        let counts = numbers.map(|number| within(number, 0..=INT_MAX));
        exactly(counts.collect::<Parsed<_>>()?, shape)
    }

    /// The option with this number.
    pub fn numbered<T: Copy>(&mut self, options: &[(i32, T)]) -> Parsed<T> {
        let number = self.integer()?;
        pick(&number, options.iter().copied())
    }

    /// The option with this name.
    pub fn named<T>(&self, options: impl IntoIterator<Item = (impl Display, T)>) -> Parsed<T> {
        let options = options.into_iter();
        let options = options.map(|(name, option)| (name.to_string(), option));
        pick(&self.word()?.to_ascii_lowercase(), options)
    }

    pub fn flag(&mut self) -> Parsed<bool> {
        // nvinfer reads YAML's booleans as integers.
        if !matches!(self.raw, Raw::Ini(_)) {
            return self.integer_flag();
        }
        boolean(self.word()?)
    }

    /// A flag that any integer but 0 sets.
    pub fn integer_flag(&mut self) -> Parsed<bool> {
        let word = self.word()?;
        let number = self.integer_from(word);
        number.map(|number| number != 0).or_else(|_| boolean(word))
    }

    pub fn float(&self) -> Parsed<f64> {
        float(self.word()?)
    }

    pub fn floats(&self) -> Parsed<Vec<f64>> {
        self.words()?.into_iter().map(float).collect()
    }

    pub fn not_negative(&self) -> Parsed<f32> {
        match self.float()? {
            number if number < 0.0 => Err(format!("{number} is negative")),
            number => Ok(number as f32),
        }
    }

    /// A number for each channel.
    pub fn channels(&self) -> Parsed<Vec<f32>> {
        let numbers = self.floats()?;
        if numbers.len() > 4 {
            return Err(format!("takes at most 4 values, not {}", numbers.len()));
        }
        Ok(numbers.into_iter().map(|number| number as f32).collect())
    }

    pub fn text(&mut self) -> Parsed<String> {
        let text = match self.raw {
            Raw::Ini(raw) => ini::string(self.checked(raw)?)?,
            Raw::Scalar(text) => self.checked(text)?.to_owned(),
            _ => return Err("takes a single value".into()),
        };
        Ok(text)
    }

    /// `None` for an empty value.
    pub fn name(&mut self) -> Parsed<Option<String>> {
        Ok(Some(self.text()?).filter(|text| !text.is_empty()))
    }

    /// The entries of a list that are not empty.
    pub fn texts(&mut self) -> Parsed<Vec<String>> {
        let items = match self.raw {
            Raw::Ini(raw) => ini::string_list(self.checked(raw)?)?,
            Raw::Scalar(text) => text.split(';').map(str::to_owned).collect(),
            Raw::List(items) => items.clone(),
            Raw::Nested => return Err("takes a list of plain values".into()),
        };
        let items = items.iter().map(|item| item.trim());
        items
            .filter(|item| !item.is_empty())
            .map(|item| self.checked(item).map(str::to_owned))
            .collect()
    }

    fn checked<'t>(&mut self, text: &'t str) -> Parsed<&'t str> {
        if text.contains([char::REPLACEMENT_CHARACTER, '\0']) {
            return Err(format!("{} is not UTF-8 text", quoted(text)));
        }
        if matches!(self.raw, Raw::Ini(_)) {
            if text.contains(" #") || text.contains("\t#") {
                self.warn("the comment is part of the value; move it to a line of its own");
                self.is_slip = true;
            } else if text.starts_with(['"', '\'']) {
                self.warn("the quotes are part of the value; remove them");
                self.is_slip = true;
            }
        }
        Ok(text)
    }

    pub fn path(&mut self) -> Parsed<Option<PathBuf>> {
        Ok(self.name()?.map(|name| self.resolve(&name)))
    }

    pub fn paths(&mut self) -> Parsed<Vec<PathBuf>> {
        let names = self.texts()?;
        Ok(names.iter().map(|name| self.resolve(name)).collect())
    }

    /// Links are followed, because an engine is saved beside the model that they lead to.
    fn resolve(&self, name: &str) -> PathBuf {
        let path = self.folder.join(name);
        path.canonicalize().unwrap_or(path)
    }
}

fn uncommented(text: &str) -> &str {
    text.split_once('#').map_or(text, |(code, _)| code).trim()
}

fn boolean(word: &str) -> Parsed<bool> {
    match word.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!("{} is not 0, 1, true or false", quoted(word))),
    }
}

/// A number that is finite in single precision too.
pub fn float(word: &str) -> Parsed<f64> {
    let number = word.parse::<f64>().ok();
    number
        .filter(|&number| (number as f32).is_finite())
        .ok_or_else(|| format!("{} is not a number such as 0.25", quoted(word)))
}

fn within(number: i32, range: RangeInclusive<u32>) -> Parsed<u32> {
    match u32::try_from(number) {
        Ok(number) if range.contains(&number) => Ok(number),
        _ if *range.end() == INT_MAX => Err(format!("{number} is below {}", range.start())),
        _ => Err(format!(
            "{number} is outside {} to {}",
            range.start(),
            range.end()
        )),
    }
}

pub fn exactly<T, const N: usize>(values: Vec<T>, shape: &str) -> Parsed<[T; N]> {
    let found = values.len();
    let values = values.try_into();
    values.map_err(|_| format!("takes {N} values ({shape}), not {found}"))
}

pub fn pick<K: PartialEq + Display, T>(
    wanted: &K,
    options: impl IntoIterator<Item = (K, T)>,
) -> Parsed<T> {
    let mut names = Vec::new();
    for (name, option) in options {
        if name == *wanted {
            return Ok(option);
        }
        names.push(name.to_string());
    }
    let wanted = quoted(&wanted.to_string());
    Err(format!("{wanted} is not one of {}", names.join(", ")))
}

/// Reads the class ids of a property, such as `0:2:` or `0;2`. Any one character separates them.
/// As in nvinfer, a negative id names no class, so `-1` is the empty list.
pub fn parse_id_list(text: &str) -> Result<BTreeSet<u32>> {
    let fault = || {
        let text = quoted(text);
        error!(Config, "{text} is not a list of class ids, such as 0:2")
    };
    let mut ids = BTreeSet::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let unsigned = rest.strip_prefix('-').unwrap_or(rest);
        let digits = unsigned.bytes().take_while(u8::is_ascii_digit).count();
        let id = unsigned[..digits].parse().map_err(|_| fault())?;
        if !rest.starts_with('-') {
            ids.insert(id);
        }
        let mut after = unsigned[digits..].chars();
        after.next();
        rest = after.as_str().trim_start();
    }
    Ok(ids)
}
