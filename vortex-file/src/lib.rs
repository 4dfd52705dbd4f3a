//! Vortex files: a streaming, parallel writer, and scans that read and check only the bytes that they need.
//!
//! This crate names no encoding. Readers, wire forms and compression schemes come from the
//! [`vortex_array::Registry`] that it is given.
#![warn(missing_docs)]

mod atomic;
mod checksum;
mod chunker;
mod column;
mod container;
mod domain;
mod file;
mod ipc;
mod layout;
mod metadata;
mod prefetch;
mod prune;
mod reader;
mod scan;
mod segment;
mod segment_writer;
mod source;
mod verify;
mod waves;
mod writer;
mod zones;

pub use atomic::{AtomicFile, Destination};
pub use container::TAIL_BYTES;
pub use file::File;
pub use ipc::{DEFAULT_MAX_STORAGE, IpcReader, IpcWriter};
pub use layout::{Layout, LayoutKind};
pub use metadata::{Metadata, MetadataValue, decode_schema, encode_schema};
pub use scan::{Batches, Hint, Scan};
pub use source::{LocalFile, Prefetched, ReadAt};
pub use verify::Damage;
pub use writer::{WriteOptions, WriteSummary, Writer};
