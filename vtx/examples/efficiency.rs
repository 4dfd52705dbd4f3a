//! When to decompress a lazy array: before sending it, and before caching it.
//!
//! `cargo run --release --example efficiency`

use vtx::array::DType;
use vtx::{Array, Result, WriteOptions};

fn show(what: &str, array: &Array) -> Result<()> {
    let (storage, compute) = (array.storage_efficiency()?, array.compute_efficiency()?);
    println!("{what:<22} {:>8} rows  storage {storage:>9.3}  compute {compute:>9.3}", array.len());
    Ok(())
}

fn main() -> Result<()> {
    let urls = (0..1_000_000u64).map(|row| format!("https://example.org/item/{}", row * 7919 % 1_000_003));
    let urls = Array::from_strings(&DType::UTF8, urls.collect())?;
    let urls = vtx::compress(&urls, &WriteOptions { compact: true, ..Default::default() })?;
    show("compressed", &urls)?;

    // A slice keeps every row alive, so the IPC writer compacts it first.
    let page = urls.slice(500_000..500_010)?;
    show("slice", &page)?;
    let message = vtx::to_ipc(&page)?;
    assert!(vtx::from_ipc(&message[..])?.same_rows(&page)?);
    println!("sent in {} bytes, of the {} that it kept alive\n", message.len(), page.footprint()?.retained);

    // Every read of scattered rows would decompress their frames again, and a cache would pin all the others.
    let hot = urls.take(&(0..1000).map(|row| row * 997).collect::<Vec<_>>())?;
    show("take", &hot)?;
    let cached = vtx::compact(&hot.execute_until(1.0)?, 1.0)?;
    show("executed and compacted", &cached)?;
    assert!(cached.same_rows(&hot)?);
    Ok(())
}
