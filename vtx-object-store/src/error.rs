//! A store's errors, without the credentials that they may quote.

use std::error::Error as _;
use std::io::{self, ErrorKind};

use object_store::Error;

/// What comes before a server's own words in a store's message. S3 repeats the key and the session token there.
const BEFORE_RESPONSE: &str = "Server returned ";
/// Variables whose names start and go on so hold credentials.
const STORE_PREFIXES: [&str; 3] = ["AWS_", "AZURE_", "GOOGLE_"];
const SECRET_WORDS: [&str; 4] = ["KEY", "SECRET", "TOKEN", "PASSWORD"];
/// A shorter value is no credential, and hiding it would garble the message.
const MIN_SECRET_LEN: usize = 6;

pub(crate) fn io_error(error: Error) -> io::Error {
    let kind = match error {
        Error::NotFound { .. } => return io::Error::new(ErrorKind::NotFound, "no such object"),
        Error::Precondition { .. } => return changed(),
        Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => ErrorKind::PermissionDenied,
        Error::NotSupported { .. } | Error::NotImplemented { .. } => ErrorKind::Unsupported,
        _ => ErrorKind::Other,
    };
    let mut message = error.to_string();
    // Only the innermost error says why a connection failed.
    let cause =
        std::iter::successors(error.source(), |&cause| cause.source()).last().map(ToString::to_string);
    if let Some(cause) = cause.filter(|cause| !message.contains(cause)) {
        message = format!("{message}: {cause}");
    }
    io::Error::new(kind, without_secrets(&message))
}

pub(crate) fn changed() -> io::Error {
    io::Error::new(ErrorKind::StaleNetworkFileHandle, "the object was replaced while it was open")
}

/// A URL or a store's message without user names, passwords, queries, the body of a server's response, and the
/// values of the environment's credentials.
///
/// ```
/// let shown = vtx_object_store::without_secrets("GET https://me:pass@host/a.vortex?signature=1f failed");
/// assert_eq!(shown, "GET https://host/a.vortex failed");
/// ```
pub fn without_secrets(text: &str) -> String {
    let text = match text.split_once(BEFORE_RESPONSE) {
        Some((ours, response)) => format!("{ours}{BEFORE_RESPONSE}{}", status_and_code(response)),
        None => text.to_owned(),
    };
    let text: String = text.split_inclusive(char::is_whitespace).map(word_without_secrets).collect();
    let secrets = environment().filter(|(name, value)| {
        STORE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            && SECRET_WORDS.iter().any(|word| name.contains(word))
            && value.len() >= MIN_SECRET_LEN
    });
    secrets.fold(text, |text, (_, secret)| text.replace(&secret, "***"))
}

/// The variables that are text.
pub(crate) fn environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
}

fn status_and_code(response: &str) -> String {
    let status = response.strip_prefix("non-2xx status code: ").and_then(|rest| rest.split(':').next());
    let code = response.split_once("<Code>").and_then(|(_, rest)| Some(rest.split_once("</Code>")?.0));
    status.unwrap_or("an error").to_owned() + &code.map(|code| format!(" ({code})")).unwrap_or_default()
}

fn word_without_secrets(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.into() };
    let (rest, space) = rest.split_at(rest.trim_end().len());
    // A password that was not escaped may hold any character, but a host is followed by no colon and name.
    let authority = rest.split('/').next().unwrap_or_default();
    let has_login =
        authority.contains('@') || authority.rsplit_once(':').is_some_and(|(_, port)| !is_port(port));
    let rest = match (authority.rfind('@'), rest.find('@')) {
        (Some(at), _) | (_, Some(at)) if has_login => &rest[at + 1..],
        _ => rest,
    };
    format!("{scheme}://{}{space}", rest.split('?').next().unwrap_or_default())
}

fn is_port(text: &str) -> bool {
    text.parse::<u16>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn urls_lose_logins_and_queries() {
        for (given, shown) in [
            ("s3://bucket/a@b.vortex", "s3://bucket/a@b.vortex"),
            ("http://host:80/a@b", "http://host:80/a@b"),
            ("s3://key:se/cr+et@bucket/a", "s3://bucket/a"),
            ("https://me:p@ss@host/a?sig=1 and https://token@host/b", "https://host/a and https://host/b"),
        ] {
            assert_eq!(without_secrets(given), shown);
        }
    }

    #[test]
    fn a_response_leaves_only_its_status_and_code() {
        let message = "GET failed - Server returned non-2xx status code: 403 Forbidden: <Error><Code>Denied</Code>\
                       <AWSAccessKeyId>AKIA1</AWSAccessKeyId></Error>";
        assert_eq!(without_secrets(message), "GET failed - Server returned 403 Forbidden (Denied)");
    }
}
