//! Respells what Python's `repr` writes as JSON, which leaves the parsing to `serde_json`.

use std::str::Chars;

/// `None` where a string is malformed. Anything else that is wrong comes out as wrong JSON.
pub fn to_json(literal: &str) -> Option<String> {
    let mut json = String::new();
    let mut rest = literal.chars();
    loop {
        let text = rest.as_str();
        let is_word = |character: char| character.is_ascii_alphanumeric() || character == '-';
        let (word, after) = text.split_at(text.find(|it| !is_word(it)).unwrap_or(text.len()));
        match word {
            "" => {}
            _ if after.starts_with(':') => json.extend(["\"", word, "\""]),
            "True" => json.push_str("true"),
            "False" => json.push_str("false"),
            "None" => json.push_str("null"),
            _ => json.push_str(word),
        }
        rest = after.chars();
        match rest.next() {
            None => return Some(json),
            Some(quote @ ('\'' | '"')) => {
                json.push_str(&serde_json::to_string(&string(&mut rest, quote)?).ok()?);
            }
            Some('(') => json.push('['),
            Some(')') => {
                // A tuple of one ends in a comma.
                json.truncate(json.trim_end_matches(',').len());
                json.push(']');
            }
            Some(other) => json.push(other),
        }
    }
}

fn string(rest: &mut Chars, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        text.push(match rest.next()? {
            end if end == quote => return Some(text),
            '\\' => match rest.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'x' => code_point(rest, 2)?,
                'u' => code_point(rest, 4)?,
                'U' => code_point(rest, 8)?,
                other => other,
            },
            other => other,
        });
    }
}

fn code_point(rest: &mut Chars, digits: usize) -> Option<char> {
    let digits: String = rest.take(digits).collect();
    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)
}
