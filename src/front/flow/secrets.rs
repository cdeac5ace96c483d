//! Keeps the passwords and tokens that the user gave out of every message.
//!
//! The shape of an address is not enough to go by: a password may hold spaces, and GStreamer also
//! quotes it alone, decoded or in parts.

use std::sync::LazyLock;

use parking_lot::RwLock;

use crate::values::address::{HIDDEN, hide_secrets};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// Shorter words are hidden only within their address, as they turn up in any message.
const SHORTEST_PASSWORD: usize = 4;
const SHORTEST_TOKEN: usize = 6;
/// Where one parser or another ends a part of an address.
const SEPARATORS: [char; 9] = ['@', '/', '?', '#', ':', '&', ';', ',', ' '];
const ODD_IN_USER: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b':')
    .remove(b'%')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_');

/// Each with what takes its place, the longest first.
static SECRETS: LazyLock<RwLock<Vec<(String, String)>>> = LazyLock::new(Default::default);

/// From now on, the secrets in this address are hidden.
pub fn learn_address(address: &str) {
    learn(secrets_in(address));
}

pub fn learn_password(password: &str) {
    let is_telling = password.len() >= SHORTEST_PASSWORD;
    learn(is_telling.then(|| (password.into(), HIDDEN.into())));
}

fn learn(new: impl IntoIterator<Item = (String, String)>) {
    let mut secrets = SECRETS.write();
    for secret in new {
        if !secrets.contains(&secret) {
            let place = secrets.partition_point(|(known, _)| known.len() >= secret.0.len());
            secrets.insert(place, secret);
        }
    }
}

pub fn hide(text: &str) -> String {
    let replace =
        |text: String, (secret, stand_in): &(String, String)| text.replace(secret, stand_in);
    hide_secrets(&SECRETS.read().iter().fold(text.to_owned(), replace))
}

fn secrets_in(argument: &str) -> Vec<(String, String)> {
    let address = argument.split_once("://").map(|(_, rest)| rest);
    let login = address.unwrap_or(argument).rsplit_once('@');
    let login = login.map(|(login, _)| login);
    let password = login.and_then(|login| Some(login.split_once(':')?.1));
    // This also serves an address whose scheme is mistyped or missing.
    let in_place = password.map(|password| (format!(":{password}@"), format!(":{HIDDEN}@")));
    let Some(address) = address.filter(|address| !address.starts_with('/')) else {
        return in_place.into_iter().collect();
    };

    let mut words = Vec::new();
    if let Some(login) = login {
        let password = password.unwrap_or(login);
        words.extend(password.split(SEPARATORS).map(String::from));
        words.extend([password.to_owned(), decoded(password)]);
        words.push(utf8_percent_encode(password, ODD_IN_USER).to_string());
        // As in the header of HTTP's and RTSP's basic authentication.
        words.push(glib::base64_encode(decoded(login).as_bytes()).into());
        words.retain(|word| word.len() >= SHORTEST_PASSWORD);
    }
    let query = address.split_once('?').map(|(_, query)| query);
    let values = address.split(['?', '&', ';']);
    let values = values.filter_map(|parameter| Some(parameter.split_once('=')?.1));
    let tokens = values
        .chain(query)
        .filter(|token| token.len() >= SHORTEST_TOKEN);
    words.extend(tokens.flat_map(|token| [token.to_owned(), decoded(token)]));
    let words = words.into_iter().map(|word| (word, HIDDEN.to_owned()));
    words.chain(in_place).collect()
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Percent-encodes a user and password that were typed as they are. Otherwise a part of the
/// password would be taken for the host, and sent to a name server.
pub fn encode_login(uri: &str) -> String {
    let Some((scheme, rest)) = uri.split_once("://") else {
        return uri.into();
    };
    // The login ends at the first '@' that a host follows, unless a host comes first.
    if starts_with_host(rest) {
        return uri.into();
    }
    let mut ends = rest.match_indices('@').map(|(end, _)| end);
    let end = ends.find(|&end| starts_with_host(&rest[end + 1..]));
    let Some((login, place)) = end.map(|end| rest.split_at(end)) else {
        return uri.into();
    };
    format!(
        "{scheme}://{}{place}",
        utf8_percent_encode(login, ODD_IN_USER)
    )
}

fn starts_with_host(text: &str) -> bool {
    let authority = text.split(['/', '?', '#']).next().unwrap_or_default();
    let name = match authority.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => authority,
    };
    let is_name = name
        .chars()
        .all(|c| c.is_alphanumeric() || "-._".contains(c));
    let is_ipv6 = name.starts_with('[') && name.ends_with(']');
    !name.is_empty() && (is_name || is_ipv6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_login_is_encoded() {
        for (typed, expected) in [
            ("rtsp://me:p@s s@cam:554/a", "rtsp://me:p%40s%20s@cam:554/a"),
            ("rtsp://me:p/s#s@cam/a", "rtsp://me:p%2Fs%23s@cam/a"),
            (
                "http://me:p%40s@cam/a@2x.png",
                "http://me:p%40s@cam/a@2x.png",
            ),
            ("http://cam:80/a@2x.png", "http://cam:80/a@2x.png"),
            ("rtsp://me:p@/s@cam?to=a@b", "rtsp://me:p%40%2Fs@cam?to=a@b"),
            ("udp://@[::1]:5000", "udp://@[::1]:5000"),
        ] {
            assert_eq!(encode_login(typed), expected);
        }
    }
}
