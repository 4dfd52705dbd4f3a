//! Fast, checksummed files in the Vortex columnar format.
//!
//! ```
//! use std::sync::Arc;
//! use vtx::arrow_array::{Int64Array, RecordBatch, RecordBatchIterator, StringArray};
//! use vtx::{WriteOptions, col};
//!
//! let batch = RecordBatch::try_from_iter([
//!     ("carrier", Arc::new(StringArray::from(vec!["UA", "AA", "UA"])) as _),
//!     ("delay", Arc::new(Int64Array::from(vec![75, 90, 3])) as _),
//! ])?;
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("flights.vortex");
//! vtx::write(&path, RecordBatchIterator::new([Ok(batch.clone())], batch.schema()), &WriteOptions::default())?;
//!
//! let late = col("carrier").equals("UA") & col("delay").at_least(60);
//! assert_eq!(vtx::open(&path)?.scan().filter(late).collect()?, [batch.slice(0, 1)]);
//! # Ok::<(), vtx::Error>(())
//! ```
//!
//! These functions use [`registry`], which has every encoding of this workspace. To add your own, clone it and
//! pass the result to [`File::open`] and [`Writer::new`].
#![warn(missing_docs)]

#[cfg(feature = "cli")]
pub mod cli;
pub mod location;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use arrow_array::RecordBatchReader;
pub use vortex_array::expr::{Expr, Literal, col};
pub use vortex_array::{Array, Error, Registry, Result};
pub use vortex_btrblocks::Compressor;
pub use vortex_file::{
    AtomicFile, Batches, Damage, File, IpcReader, IpcWriter, Metadata, MetadataValue, Scan, WriteOptions,
    WriteSummary, Writer,
};
#[cfg(feature = "object-store")]
pub use vtx_object_store as object_store;
pub use {arrow_array, arrow_schema, vortex_array as array, vortex_file as file};

/// Makes doctests of the Rust examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/elias-fano.md")]
#[doc = include_str!("../../docs/plugins.md")]
#[doc = include_str!("../../docs/variant.md")]
#[cfg_attr(feature = "sql", doc = include_str!("../../docs/sql.md"))]
struct Manual;

/// The registry of every encoding in this workspace.
pub fn registry() -> Arc<Registry> {
    static REGISTRY: LazyLock<Arc<Registry>> = LazyLock::new(|| {
        let mut registry = Registry::default();
        // Schemes are asked in this order, and a cheap estimate spares the costly ones that cannot beat it.
        vortex_fastlanes::register(&mut registry);
        vortex_arithmetic::register(&mut registry);
        vortex_alp::register(&mut registry);
        vortex_patched::register(&mut registry);
        vortex_runend::register(&mut registry);
        vortex_onpair::register(&mut registry);
        vortex_fsst::register(&mut registry);
        vortex_pco::register(&mut registry);
        vortex_zstd::register(&mut registry);
        vortex_elias_fano::register(&mut registry);
        vortex_variant::register(&mut registry);
        registry.into()
    });
    REGISTRY.clone()
}

/// Opens a Vortex file, at a path or at a URL.
pub fn open(path: impl AsRef<Path>) -> Result<File> {
    let opened = location::source(path.as_ref()).and_then(|source| File::from_source(source, registry()));
    opened.map_err(|error| location::blame(path.as_ref(), error))
}

/// Writes the batches as a Vortex file, at a path or at a URL. What is there is replaced only once the new file is
/// whole and synced.
pub fn write(
    path: impl AsRef<Path>,
    batches: impl RecordBatchReader,
    options: &WriteOptions,
) -> Result<WriteSummary> {
    let at_path = |error| location::blame(path.as_ref(), error);
    let out = location::destination(path.as_ref()).map_err(at_path)?;
    let mut writer = Writer::new(out, batches.schema(), registry(), options)?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    let (file, summary) = writer.finish()?;
    file.commit().map_err(at_path)?;
    Ok(summary)
}

/// The same rows, compressed in memory as the writer would under these options.
pub fn compress(array: &Array, options: &WriteOptions) -> Result<Array> {
    let registry = registry();
    Compressor::new(&registry, registry.editions(&options.editions)?, options.compact).compress(array)
}

/// An equal array whose storage efficiency is at most `max_storage`, by the cheapest means: trimming, then
/// decoding, and compressing only if the bound is below 1. If nothing meets the bound, the best form found.
pub fn compact(array: &Array, max_storage: f64) -> Result<Array> {
    array.compact_with(max_storage, &|part| compress(part, &WriteOptions::default()))
}

/// The array as an IPC stream of the default edition, compacted if its storage efficiency is above 3.
pub fn to_ipc(array: &Array) -> Result<Vec<u8>> {
    let editions = registry().editions(&[vortex_array::DEFAULT_EDITION])?;
    let mut writer = IpcWriter::new(Vec::new(), array.dtype(), editions)?;
    writer.write(array)?;
    writer.finish()
}

/// All the arrays of an IPC stream, end to end.
pub fn from_ipc(stream: impl std::io::Read) -> Result<Array> {
    IpcReader::new(stream, registry())?.read_all()
}
