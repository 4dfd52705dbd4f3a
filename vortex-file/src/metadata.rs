//! What we keep in a file's metadata segments: the Arrow schema and the user's own entries.

use std::collections::BTreeMap;

use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::writer::DictionaryTracker;
use arrow_schema::Schema;
use prost::Message;
use vortex_array::{Result, err};

pub(crate) const SCHEMA_KEY: &str = "vtx.schema";
/// One segment holds all of the user's entries, since the format allows only 16 segments, under short keys.
pub(crate) const ENTRIES_KEY: &str = "vtx.metadata";

/// The user's own entries in a file.
pub type Metadata = BTreeMap<String, MetadataValue>;

/// The value of an entry, which comes back as it was given.
#[derive(Clone, PartialEq, Eq, prost::Oneof)]
pub enum MetadataValue {
    /// Text.
    #[prost(string, tag = "2")]
    Text(String),
    /// Bytes.
    #[prost(bytes, tag = "3")]
    Bytes(Vec<u8>),
}

#[derive(Message)]
struct Entries {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(oneof = "MetadataValue", tags = "2, 3")]
    value: Option<MetadataValue>,
}

pub(crate) fn encode_entries(metadata: &Metadata) -> Vec<u8> {
    let entries = metadata.iter().map(|(key, value)| Entry { key: key.clone(), value: Some(value.clone()) });
    Entries { entries: entries.collect() }.encode_to_vec()
}

pub(crate) fn decode_entries(bytes: &[u8]) -> Result<Metadata> {
    Ok(Entries::decode(bytes)?
        .entries
        .into_iter()
        .filter_map(|entry| Some((entry.key, entry.value?)))
        .collect())
}

/// An Arrow schema as Arrow's own FlatBuffer.
pub fn encode_schema(schema: &Schema) -> Vec<u8> {
    let mut dictionaries = DictionaryTracker::new(false);
    IpcSchemaEncoder::new()
        .with_dictionary_tracker(&mut dictionaries)
        .schema_to_fb(schema)
        .finished_data()
        .to_vec()
}

/// The reverse of [`encode_schema`], for untrusted bytes.
pub fn decode_schema(bytes: &[u8]) -> Result<Schema> {
    let parse = || arrow_ipc::convert::try_fb_to_schema(arrow_ipc::root_as_schema(bytes).ok()?).ok();
    parse().ok_or_else(|| err!(Corrupt, "the stored Arrow schema cannot be read"))
}
