//! From a URL and the environment to an object.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{ClientConfigKey, ClientOptions, HeaderMap, HeaderValue, ObjectStore, parse_url_opts};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::error::{environment, io_error};
use crate::{Object, without_secrets};

/// How many stores keep their connections and credentials for the next call.
const KEPT_STORES: usize = 8;

/// A request fails when it stalls. The stores' own limit, on its whole time, would end large ones on a slow link.
const TIMEOUTS: [(ClientConfigKey, &str); 2] =
    [(ClientConfigKey::Timeout, "24h"), (ClientConfigKey::ReadTimeout, "2m")];

/// Whether a location is a URL rather than a local path.
pub fn is_url(location: &str) -> bool {
    let is_scheme =
        |scheme: &str| scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    location.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// The local path that a `file://` URL names. `None` for any other location.
pub fn local_path(location: &str) -> io::Result<Option<PathBuf>> {
    if !location.get(..7).is_some_and(|start| start.eq_ignore_ascii_case("file://")) {
        return Ok(None);
    }
    let path = Url::parse(location).ok().and_then(|url| url.to_file_path().ok());
    path.map(Some)
        .ok_or_else(|| io::Error::new(ErrorKind::Unsupported, "a file:// URL must be of this machine"))
}

fn invalid(why: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, without_secrets(&why.to_string()))
}

impl Object {
    /// The object at an `s3://`, `gs://`, `az://`, `http://` or `https://` URL. In a bucket, the rest of the URL is the
    /// key as it stands. Credentials and settings come from the variables that start with `AWS_`, `GOOGLE_` or
    /// `AZURE_`.
    pub fn at(url: &str) -> io::Result<Self> {
        let (scheme, rest) = url.split_once("://").ok_or_else(|| invalid("not a URL"))?;
        let scheme = scheme.to_ascii_lowercase();
        let (root, path) = match scheme.as_str() {
            "http" | "https" => (format!("{scheme}://{rest}"), ""),
            _ => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                if bucket.contains(':') {
                    return Err(invalid("credentials belong in the environment, not in the URL"));
                }
                (format!("{scheme}://{bucket}"), key)
            }
        };
        let path = Path::parse(path).map_err(invalid)?;
        let (store, url) = (kept_store(&scheme, &root)?, url.to_owned());
        Ok(Self { store, path, reconnect: Some(Arc::new(move || Self::at(&url))) })
    }

    /// As [`Self::at`], for an object that will be written.
    pub fn writable_at(url: &str) -> io::Result<Self> {
        match url.get(..4) {
            Some(start) if start.eq_ignore_ascii_case("http") => {
                Err(io::Error::new(ErrorKind::Unsupported, "an HTTP URL can only be read"))
            }
            _ => Self::at(url),
        }
    }
}

fn kept_store(scheme: &str, root: &str) -> io::Result<Arc<dyn ObjectStore>> {
    type Key = (u32, String, Vec<(String, String)>);
    static STORES: Mutex<Vec<(Key, Arc<dyn ObjectStore>)>> = Mutex::new(Vec::new());
    let key = (std::process::id(), root.to_owned(), environment().collect());
    let mut stores = STORES.lock().unwrap_or_else(PoisonError::into_inner);
    // A parent's connections are not a forked child's to use or to close.
    stores.extract_if(.., |(known, _)| known.0 != key.0).for_each(std::mem::forget);
    let store = match stores.iter().position(|(known, _)| *known == key) {
        Some(index) => stores.remove(index).1,
        None => new_store(scheme, root)?,
    };
    stores.insert(0, (key, store.clone()));
    stores.truncate(KEPT_STORES);
    Ok(store)
}

fn new_store(scheme: &str, root: &str) -> io::Result<Arc<dyn ObjectStore>> {
    let mut url = Url::parse(root).map_err(invalid)?;
    let variables: &[&str] = match scheme {
        "s3" | "s3a" => &["AWS_"],
        "gs" => &["GOOGLE_"],
        "az" | "abfs" | "abfss" => &["AZURE_", "IDENTITY_ENDPOINT"],
        "http" | "https" => {
            let options = ClientOptions::new().with_allow_http(scheme == "http");
            let options =
                TIMEOUTS.into_iter().fold(options, |options, (key, value)| options.with_config(key, value));
            let options = options.with_default_headers(take_login(&mut url)?);
            let store = HttpBuilder::new().with_url(url).with_client_options(options).build();
            return Ok(Arc::new(store.map_err(io_error)?));
        }
        _ => {
            let why = format!("{scheme}:// is not one of s3://, gs://, az://, http:// and https://");
            return Err(io::Error::new(ErrorKind::Unsupported, why));
        }
    };
    let settings = environment().filter(|(name, _)| variables.iter().any(|start| name.starts_with(start)));
    let defaults = TIMEOUTS.map(|(key, value)| (key.as_ref().to_owned(), value.to_owned()));
    Ok(parse_url_opts(&url, defaults.into_iter().chain(settings)).map_err(io_error)?.0.into())
}

/// Moves a URL's user name and password into a header.
fn take_login(url: &mut Url) -> io::Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    if !url.username().is_empty() || url.password().is_some() {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login = BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>());
        let mut value = HeaderValue::try_from(format!("Basic {login}")).map_err(invalid)?;
        value.set_sensitive(true);
        headers.insert("authorization", value);
        let _ = url.set_username("").and(url.set_password(None));
    }
    Ok(headers)
}
