//! Keeps the passwords and tokens in addresses out of messages.

pub const HIDDEN: &str = "***";

/// `text` without the user, the password and the parameters of any address in it.
pub fn hide_secrets(text: &str) -> String {
    let words = text.split_inclusive(char::is_whitespace);
    words.map(hide_in_word).collect()
}

fn hide_in_word(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else {
        return word.into();
    };
    let address = rest.trim_end_matches(|c: char| c.is_whitespace() || "'\").,:;".contains(c));
    let punctuation = &rest[address.len()..];
    // A password may hold any character, so it reaches to the last '@'.
    let (user, place) = match address.rsplit_once('@') {
        _ if address.starts_with('/') => (String::new(), address),
        // The '@' may as well be in the middle of a token.
        Some((before, _)) if before.contains('=') && before.contains(['/', '?']) => {
            return format!("{scheme}://{HIDDEN}{punctuation}");
        }
        Some((_, place)) => (format!("{HIDDEN}@"), place),
        None => (String::new(), address),
    };
    // Some cameras take `password=` in the path.
    match place.find(['?', '#', '=']) {
        Some(mark) => format!("{scheme}://{user}{}{HIDDEN}{punctuation}", &place[..=mark]),
        None => format!("{scheme}://{user}{place}{punctuation}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secrets_go() {
        for (text, expected) in [
            (
                "at 'rtsp://me:p@/?#s@cam/a': no",
                "at 'rtsp://***@cam/a': no",
            ),
            ("http://cam/a?token=s&b=1, then", "http://cam/a?***, then"),
            ("http://cam/a?token=s@t", "http://***"),
            ("rtsp://cam/user=me&password=s", "rtsp://cam/user=***"),
            ("file:///a@b.png or a=b@c", "file:///a@b.png or a=b@c"),
        ] {
            assert_eq!(hide_secrets(text), expected);
        }
    }
}
